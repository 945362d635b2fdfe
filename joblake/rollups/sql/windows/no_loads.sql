-- No rows, with the columns of `loads`, for a watch that finds no samples.
select
    '' as job_key,
    '' as node_name,
    '' as scope,
    '' as device_name,
    0 as bin,
    0::bigint as weight,
    '' as attribution,
    false as is_certain,
    0::bigint as covered_us,
    0::bigint as last_us,
    0 as sample_count,
    false as is_shared,
    0 as mean_load,
    0 as peak_load
where false
