-- One row if a device has several producers, so that `chosen` may differ from `scaled`. Else none.
select 1
where exists (
    select 1 from scaled
    group by device_id
    having min(producer_id) <> max(producer_id)
)
