-- One row per attempt for which an epilog reported, even if it reported no process.
with attempts as (
    select * from {{ scoped('int_jobs') }}
    where gpu_count > 0
),

reports as (
    select * from {{ scoped('int_gpu_reports_attached') }}
),

processes as (
    select * from {{ ref('int_gpu_processes_attributed') }}
),

cards as (
    select
        processes.job_key,
        processes.card,
        coalesce(sum(processes.gpu_utilization_percent * processes.duration_milliseconds), 0)
        * 0.00001
            as busy_seconds,
        -- Processes that overlap on one card can add up to more than all of its time.
        least(
            busy_seconds,
            attempts.elapsed_seconds * if(processes.card is null, attempts.gpu_count, 1)
        ) as capped_busy_seconds
    from processes
    inner join attempts on processes.job_key = attempts.job_key
    where processes.is_counted
    group by processes.job_key, processes.card, attempts.elapsed_seconds, attempts.gpu_count
),

card_totals as (
    select
        job_key,
        count(*) as named_card_count,
        if(count(card) = count(*), list((card, capped_busy_seconds)), null) as busy_cards,
        sum(busy_seconds) as busy_gpu_seconds,
        sum(capped_busy_seconds) as capped_busy_gpu_seconds
    from cards
    group by job_key
),

process_totals as (
    select
        job_key,
        count(*) filter (is_counted) as process_count,
        count(gpu_utilization_percent * duration_milliseconds) filter (is_counted)
            as measured_process_count,
        -- NVML reports no time for a process that is still running.
        bool_or(is_counted and duration_milliseconds = 0 and gpu_utilization_percent > 0)
            as has_unfinished_process,
        bool_or(is_counted and gpu_utilization_percent > 0) as has_busy_process,
        max(max_memory_bytes) filter (is_counted) as max_gpu_memory_bytes,
        bool_or(may_follow_dropped) as has_wrapped_buffer,
        bool_or((is_counted and is_too_long) or (began_long_after and not has_owner))
            as has_impossible_value,
        bool_or(is_contested) as has_contested_process,
        bool_or(is_contested and not is_counted) as has_lost_contest,
        bool_or(has_owner) as has_placed_process
    from processes
    group by job_key
),

-- Of several sightings of one node's report, or of the comment, one whole one is enough.
places as (
    select
        job_key,
        origin,
        node,
        max(card_count) as card_count,
        bool_or(is_truncated) as is_truncated,
        bool_and(is_truncated or has_lost_records) as is_damaged
    from reports
    where job_key is not null
    group by all
),

report_totals as (
    select
        job_key,
        count(node) filter (not is_damaged) as whole_node_count,
        sum(card_count) filter (not is_damaged) as reported_card_count,
        bool_and(origin = 'file' and card_count is not null and not is_damaged) as lists_its_cards,
        bool_or(not is_damaged) as has_whole_report,
        bool_or(is_damaged) as has_damaged_report,
        bool_or(is_truncated and is_damaged) as has_truncated_report
    from places
    group by job_key
),

joined as (
    select
        attempts.job_key,
        attempts.gpu_count,
        attempts.elapsed_seconds,
        report_totals.* exclude (job_key),
        process_totals.* exclude (job_key),
        card_totals.* exclude (job_key),
        coalesce(
            (report_totals.has_whole_report and attempts.node_count = 1)
            or report_totals.whole_node_count >= attempts.node_count
            or report_totals.reported_card_count >= attempts.gpu_count
            or (
                report_totals.has_damaged_report is not true
                and greatest(card_totals.named_card_count, 1) >= attempts.gpu_count
            )
            or (report_totals.job_key is null and attempts.node_count = 1),
            false
        ) as is_complete
    from attempts
    left join report_totals on attempts.job_key = report_totals.job_key
    left join process_totals on attempts.job_key = process_totals.job_key
    left join card_totals on attempts.job_key = card_totals.job_key
    where
        report_totals.job_key is not null
        or process_totals.job_key is not null
        -- An epilog that found no process leaves the comment empty. It does not run on a node
        -- that failed, and NVML keeps no records on MIG.
        or (
            attempts.has_empty_comment
            and attempts.started_at >= attempts.epilog_since
            and coalesce(attempts.state, '') not in ('NODE_FAIL', 'BOOT_FAIL', 'RESIZING')
            and attempts.mig_slice_count = 0
        )
),

judged as (
    select
        *,
        -- Files say which cards they cover, so a node without one is left out, not taken as idle.
        not is_complete and lists_its_cards is true as is_sample,
        if(is_sample, reported_card_count, gpu_count) * elapsed_seconds as covered_gpu_seconds,
        case
            when has_contested_process and named_card_count > gpu_count then 'contested_records'
            when has_placed_process is false then 'records_outside_job'
            when
                coalesce(measured_process_count, 0) = 0
                and (process_count > 0 or has_damaged_report)
                then 'unreadable_records'
        end as unmeasured_reason
    from joined
)

select
    job_key,
    unmeasured_reason,
    busy_cards,
    coalesce(process_count, 0) as counted_process_count,
    max_gpu_memory_bytes,
    coalesce(has_busy_process, false) as has_busy_process,
    coalesce(named_card_count, 0) as opened_card_count,
    coalesce(has_impossible_value, false) as has_impossible_value,
    coalesce(has_wrapped_buffer, false) as has_wrapped_buffer,
    coalesce(has_contested_process, false) as has_contested_process,
    coalesce(has_truncated_report and not is_complete, false) as is_truncated,
    case
        when unmeasured_reason is null
            then
                {{ ratio('coalesce(busy_gpu_seconds, 0)', 'gpu_count * elapsed_seconds') }}
    end as process_weighted_utilization,
    case
        when unmeasured_reason is null
            then
                {{ capped_ratio('coalesce(capped_busy_gpu_seconds, 0)', 'covered_gpu_seconds') }}
    end as gpu_utilization_ratio,
    case
        when is_complete then 1
        else {{ capped_ratio('greatest(reported_card_count, named_card_count, 0)', 'gpu_count') }}
    end as coverage_ratio,
    coalesce(
        (not is_complete and not is_sample)
        or measured_process_count < process_count
        or has_wrapped_buffer
        or has_impossible_value
        or has_unfinished_process
        or has_lost_contest
        -- Only other jobs' records: its own may have been overwritten.
        or process_count = 0,
        false
    ) as is_lower_bound
from judged
