-- One row per sighting of a job step.
with cleaned as (
    select * replace ({{ bare_state('state') }} as state)
    from {{ source('raw', 'slurm_steps') }}
)

select
    *,
    {{ block_of_text('coalesce(job_id, job_id_raw::varchar)') }} as id_block,
    {{ has_ended('state', 'ended_at') }} as has_ended,
    {{ is_unfinished() }} as is_unfinished
from cleaned
