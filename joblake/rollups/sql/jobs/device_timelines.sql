-- One row per job and GPU, and per job and node for its CPUs, on the stretches of the timelines.
with placed as (
    select
        loads.*,
        jobs.start_second // {{ bin_seconds() }} as first_bin,
        (jobs.end_second - 1) // {{ bin_seconds() }} - first_bin as last_offset,
        last_offset // 100 + 1 as width
    from loads
    inner join jobs using (job_key)
),

points as materialized (
    select
        job_key,
        node_name,
        scope,
        first_bin,
        width,
        if(scope = 'gpu', device_name, 'cpus') as part_name,
        last_offset // width + 1 as point_count,
        (bin - first_bin) // width as point,
        bool_or(is_shared) as is_shared,
        sum(mean_load * weight * sample_count) / sum(weight * sample_count) / 1000000 as load_ratio
    from placed
    group by all
),

series as (
    select
        job_key,
        node_name,
        part_name,
        scope,
        first_bin,
        width,
        point_count,
        bool_or(is_shared) as is_shared
    from points
    group by job_key, node_name, part_name, scope, first_bin, width, point_count
    -- A node's CPUs can be seen core by core, as the job's processes, and as a whole.
    qualify row_number() over (
        partition by job_key, node_name, part_name order by count(*) desc, scope asc
    ) = 1
)

select
    job_key,
    node_name,
    part_name as device_name,
    if(scope = 'gpu', 'gpu', 'cpu') as resource,
    make_timestamptz(stretches.first_bin * {{ bin_seconds() }} * 1000000) as started_at,
    stretches.width * {{ bin_seconds() }} as step_seconds,
    list(load_ratio::decimal(3, 2) order by point) as load_ratios,
    stretches.is_shared
from (
    select
        *,
        unnest(range(point_count)) as point
    from series
) as stretches
left join points using (job_key, node_name, part_name, scope, point)
group by all
order by job_key, node_name, device_name
