-- One row per run, with the block of the attempt that it may belong to.
with records as not materialized (
    select
        * replace (syshost as cluster),
        started_at as seen_at
    from {{ ref('int_xalt_runs_merged') }}
),

moved as (
    select
        records.run_key,
        arg_min(shared.id_block, {{ raw_id_misfit() }}) as id_block
    from records
    inner join {{ ref('int_raw_ids_shared') }} as shared on records.job_id_raw = shared.job_id_raw
    group by records.run_key
)

select
    runs.run_key,
    case
        -- Runs outside any job are kept by day, so that new ones leave the old alone.
        when runs.job_id_raw is null
            then {{ block_of('epoch_us(runs.started_at) // 86400000000 * 4000') }}
        else coalesce(moved.id_block, {{ block_of('runs.job_id_raw') }})
    end as id_block,
    0.5 as weight,
    hash(runs, programs.stamp) as stamp
from {{ ref('int_xalt_runs_merged') }} as runs
inner join {{ ref('int_xalt_programs') }} as programs on runs.program_key = programs.program_key
left join moved on runs.run_key = moved.run_key
