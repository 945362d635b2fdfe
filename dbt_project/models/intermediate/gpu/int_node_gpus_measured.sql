-- One row per attempt and card that the node collector saw, with its use.
with totals as (
    select
        job_key,
        node,
        slurm_index,
        count(*) as process_count,
        count(gpu_utilization_percent * duration_milliseconds) as measured_process_count,
        sum(gpu_utilization_percent * duration_milliseconds) as busy_percent_milliseconds,
        bool_or(gpu_utilization_percent > 0) as has_busy_process,
        bool_or(has_impossible_value) as has_impossible_value,
        max(max_memory_bytes) as max_memory_bytes
    from {{ scoped('int_node_processes_counted') }}
    group by all
),

judged as (
    select
        cards.* exclude (process_count, unmeasured_reason, is_wrapped),
        attempts.elapsed_seconds,
        coalesce(totals.process_count, 0) as counted_count,
        coalesce(totals.busy_percent_milliseconds, 0) * 0.00001 as busy_seconds,
        coalesce(totals.has_busy_process, false) as has_busy_process,
        coalesce(totals.has_impossible_value, false) as has_impossible_value,
        totals.max_memory_bytes,
        coalesce(cards.lost_count, 0) > 0 or cards.quarantined_count > 0
        or counted_count > coalesce(totals.measured_process_count, 0) as has_unreadable_record,
        -- A collector that gives no gathered_count took the driver to keep 4,000, so its counts
        -- must tell. The driver drops processes in the order in which they ended, so a leftover
        -- that ended before the job proves that none of the job's has gone. Those that the
        -- collector only counted may have ended later, but not if they are half of the list.
        cards.is_wrapped or (
            cards.gathered_count is null
            and cards.finished_count
            between {{ kept_finished_count() }} // 2 and {{ kept_finished_count() }}
            and coalesce(cards.leftover_count, 0)
            >= {{ kept_finished_count() }} - cards.finished_count
            and not coalesce(
                cards.prolog_at is null
                and cards.first_end_millisecond <= epoch_ms(attempts.started_at),
                false
            )
        ) as may_have_dropped,
        case
            when attempts.shard_count > 0 then 'shared_card'
            -- Until a dump has its end, the time that its processes had is unknown.
            when attempts.is_unfinished then 'not_ended'
            when cards.unmeasured_reason is not null then cards.unmeasured_reason
            -- CUDA gave the job another card, so these are probably a neighbour's processes.
            when cards.has_order_doubt then 'unknown_card'
            when cards.hook = 'prolog' then 'no_epilog'
            when has_unreadable_record and coalesce(totals.measured_process_count, 0) = 0
                then 'unreadable_records'
            when attempts.elapsed_seconds = 0 then 'no_run_time'
        end as reason,
        -- Steps wait for the prolog. Without one, accounting must have been on from before. Slurm
        -- rounds the start down, and the card's last job can have ended in that same second.
        coalesce(
            cards.recording_since_at <= cards.prolog_at,
            {{ seconds_between('attempts.started_at', 'cards.recording_since_at') }} <= 0,
            false
        ) as was_recording,
        -- Without a prolog, clocks that differ can make the job's own process look like a leftover.
        cards.prolog_at is null and cards.process_count > 0 and counted_count = 0
            as has_only_leftovers
    from {{ ref('int_node_gpus_chosen') }} as cards
    inner join {{ ref('int_attempts_sized') }} as attempts on cards.job_key = attempts.job_key
    left join totals
        on
            cards.job_key = totals.job_key
            and cards.node = totals.node
            and cards.slurm_index = totals.slurm_index
)

select
    id_block,
    job_key,
    node,
    slurm_index,
    uuid,
    serial,
    minor,
    nvml_index,
    model,
    memory_bytes,
    matched_by,
    has_order_doubt,
    prolog_at is not null as has_prolog,
    reason as unmeasured_reason,
    has_busy_process,
    has_impossible_value,
    may_have_dropped as is_wrapped,
    if(is_read, counted_count, null) as process_count,
    if(reason is null, busy_seconds, null) as busy_seconds,
    -- Processes that overlap on one card can add up to more than all of its time.
    if(reason is null, least(busy_seconds, elapsed_seconds), null) as capped_busy_seconds,
    elapsed_seconds,
    reason is null
    and (may_have_dropped or has_unreadable_record or not was_recording or has_only_leftovers)
        as is_lower_bound,
    coalesce(
        max_memory_bytes, if(reason is null and counted_count = 0 and not is_lower_bound, 0, null)
    ) as max_memory_bytes
from judged
