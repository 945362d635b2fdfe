-- One row if a producer's samples of a device lie apart within a second, so that `aligned` may
-- differ from `deduplicated`. Else none.
select 1
where exists (
    select 1 from tagged
    group by device_id, producer_id, sampled_us // 1000000
    having min(sampled_us) < max(sampled_us)
)
