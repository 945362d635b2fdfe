-- One row per sighting of a job attempt or array range. Overlapping dumps repeat them on purpose.
with cleaned as (
    select * replace ({{ bare_state('state') }} as state)
    from {{ without_repeated_pulls('slurm_jobs') }}
),

stated as (
    select
        *,
        {{ has_ended('state', 'ended_at') }} as has_ended,
        {{ is_unfinished() }} as is_unfinished
    from cleaned
),

sightings as (
    {{ with_possible_times('stated', ['submitted_at', 'eligible_at']) }}
)

select
    * exclude (job_id_raw, started_at, ended_at, energy_joules, time_limit_seconds),
    -- Outside arrays and heterogeneous jobs the two ids are one.
    coalesce(job_id_raw, try_cast(case when not contains(job_id, '_') then job_id end as bigint))
        as job_id_raw,
    coalesce(contains(job_id, '['), false) as is_array_range,
    case
        when state = 'PENDING' then null
        -- Older releases give a job that was cancelled while waiting a Start.
        when node_list = 'None assigned' and coalesce(elapsed_seconds, 0) = 0 then null
        else started_at
    end as started_at,
    case when has_ended then ended_at end as ended_at,
    ended_at as stated_end_at,
    {{ seen_running_at() }} as seen_running_at,
    -- Slurm's ways to say "no limit" are very large numbers.
    case when time_limit_seconds <= {{ ten_years_seconds() }} then time_limit_seconds end
        as time_limit_seconds,
    -- Batches without may_be_cut were read before the reader took energy from this list.
    coalesce(energy_joules, case
        when may_be_cut is null then nullif({{ tres_count('allocated_tres', 'energy') }}, 0)
    end) as energy_joules
from sightings
