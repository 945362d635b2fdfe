with jobs as not materialized (
    select * from {{ ref('stg_traces__jobs') }}
),

traces as (
    select distinct
        file_id,
        trace
    from jobs
),

-- Two files with one name are two traces. The later keeps the name, since it is usually a remake.
names as (
    select
        file_id,
        case
            when row_number() over (partition by trace order by committed_at desc, file_id asc) = 1
                then trace
            else trace || '@' || left(file_id, 8)
        end as trace
    from traces
    inner join {{ ref('stg_lake__files') }} using (file_id)
)

select
    names.trace,
    record_number as job_number,
    job_id,
    coalesce(kind, 'unknown') as kind,
    user_name,
    job_name,
    outcome,
    make_timestamptz((clock_start_second + submit_second) * 1000000) as submitted_at,
    submit_second,
    wait_seconds,
    run_seconds,
    requested_seconds,
    size,
    unit,
    cpu_seconds_per_unit,
    capacity,
    layout,
    timezone,
    is_synthetic
from jobs
inner join names using (file_id)
