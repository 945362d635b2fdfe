-- One row per time series of a day's `stored_series`, with the columns that older rollups lack.
select * from stored_series
union all by name
select
    null::varchar as gpu_bus_id,
    null::varchar as gpu_serial,
    null::bigint as row_count
where false
