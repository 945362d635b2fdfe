-- One row per sighting of a job step.
with cleaned as (
    select * replace ({{ bare_state('state') }} as state)
    from {{ without_repeated_pulls('slurm_steps') }}
),

stated as (
    select
        *,
        {{ has_ended('state', 'ended_at') }} as has_ended,
        {{ is_unfinished() }} as is_unfinished
    from cleaned
),

sightings as (
    {{ with_possible_times('stated', []) }}
)

select
    * exclude (job_id, job_id_raw, ended_at),
    -- A condition on this one reaches the scan of the files.
    job_id as stated_job_id,
    coalesce(job_id, job_id_raw::varchar) as job_id,
    {{ seen_running_at() }} as seen_running_at,
    case when has_ended then ended_at end as ended_at
from sightings
