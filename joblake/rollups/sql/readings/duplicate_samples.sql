-- One row if a producer has two samples of a device in one second, so that `deduplicated` may
-- differ from `tagged`. Else none. A bit for each second is several times faster than counting
-- distinct times.
select 1
where exists (
    select 1 from tagged
    group by device_id, producer_id, sampled_us // 60000000
    having count(*) > bit_count(bit_or(1::bigint << (sampled_us // 1000000 % 60)))
)
