-- One row per process that the node collector recorded for an attempt.
with processes as (
    select
        cards.id_block,
        cards.job_key,
        cards.node,
        cards.slurm_index,
        lower(coalesce(cards.serial, cards.uuid)) as card,
        processes.pid,
        processes.started_at,
        processes.gpu_utilization_percent,
        processes.memory_utilization_percent,
        processes.max_memory_bytes,
        greatest(
            epoch_ms(least(attempts.ended_at, cards.read_at)) - epoch_ms(processes.started_at), 0
        ) as available_milliseconds,
        case
            -- Without a prolog, one that has no start may be a leftover.
            when processes.started_at is null
                then if(
                    processes.is_running or cards.prolog_at is null or attempts.state = 'RESIZING',
                    null, processes.duration_milliseconds
                )
            -- NVML gives no duration for a running process, but does give its use so far.
            when processes.is_running then available_milliseconds
            -- A resized job goes on under a new record, which the same processes outlast.
            when attempts.state = 'RESIZING'
                then least(processes.duration_milliseconds, available_milliseconds)
            else processes.duration_milliseconds
        end as own_milliseconds,
        coalesce(
            {{ seconds_between(
                'coalesce(cards.read_at, cards.epilog_at)', 'processes.started_at'
            ) }}
            > {{ clock_skew_seconds() }},
            false
        ) as began_after_report,
        began_after_report or {{ outlasts('attempts', 'own_milliseconds') }} as has_impossible_time,
        {{ overfills('processes.max_memory_bytes', 'cards.memory_bytes') }} as has_impossible_memory
    from {{ of_scoped_files('stg_collector__processes') }} as processes
    inner join {{ ref('int_node_gpus_chosen') }} as cards
        using (file_id, record_number, slurm_index)
    inner join {{ ref('int_attempts_sized') }} as attempts on cards.job_key = attempts.job_key
    where
        cards.is_read
        and coalesce(attempts.shard_count, 0) = 0
        -- Only the prolog can tell an earlier job's leftovers on the node itself.
        and (
            cards.prolog_at is not null or (processes.started_at < attempts.started_at) is not true
        )
        -- If its epilog never ran, the node took the job to last until the next one began.
        and (
            coalesce({{ seconds_between('attempts.ended_at', 'processes.started_at') }}, 0)
            <= {{ clock_skew_seconds() }}
            or began_after_report
        )
)

select
    id_block,
    job_key,
    node,
    slurm_index,
    card,
    pid,
    if(began_after_report, null, started_at) as started_at,
    if(has_impossible_time, null, own_milliseconds) as duration_milliseconds,
    gpu_utilization_percent,
    memory_utilization_percent,
    if(has_impossible_memory, null, max_memory_bytes) as max_memory_bytes,
    has_impossible_time or has_impossible_memory as has_impossible_value
from processes
