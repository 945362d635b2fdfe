-- One row per job, metric and point in time. There are at most 100 points for each job and metric,
-- of five minutes or a multiple.
with placed as (
    select
        points.*,
        jobs.start_second // {{ bin_seconds() }} as first_bin,
        ((jobs.end_second - 1) // {{ bin_seconds() }} - first_bin) // 100 + 1 as width,
        (points.bin - first_bin) // width * width + first_bin as point_bin,
        greatest(point_bin * {{ bin_seconds() }}, jobs.start_second) as from_second,
        least((point_bin + width) * {{ bin_seconds() }}, jobs.end_second) as to_second
    from points
    inner join jobs using (job_key)
)

select
    job_key,
    metric,
    make_timestamptz(from_second * 1000000) as started_at,
    to_second - from_second as duration_seconds,
    sum(total)::hugeint / sum(n) / {{ scale_of('metric') }} as mean_value,
    min(low) / {{ scale_of('metric') }} as min_value,
    max(high) / {{ scale_of('metric') }} as max_value,
    max(n) as device_count
from placed
group by job_key, metric, from_second, to_second
order by job_key, metric, from_second
