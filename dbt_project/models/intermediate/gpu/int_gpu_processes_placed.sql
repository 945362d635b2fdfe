-- One row per process and attempt under which it was recorded.
with attempts as not materialized (
    select * from {{ ref('int_attempts_merged') }}
),

recorded as (
    select
        processes.*,
        reports.job_key,
        reports.node,
        -- Alike records in one report are of different cards, even if the cards have no name.
        case when processes.card is null then row_number() over (
            partition by
                processes.file_id, processes.record_number, processes.pid, processes.started_at
            order by processes.process_number
        ) end as unnamed_card_number,
        count(*) over same_card as listed_count,
        count(*) filter (processes.duration_milliseconds > 0) over same_card as finished_count,
        if(
            processes.card is null, greatest(coalesce(reports.card_count, attempts.gpu_count), 1), 1
        ) as card_count,
        min(epoch_ms(processes.started_at) + nullif(processes.duration_milliseconds, 0))
            over same_card as first_end_millisecond
    from {{ of_scoped_files('stg_epilog__processes') }} as processes
    inner join {{ scoped('int_gpu_reports_attached') }} as reports using (file_id, record_number)
    inner join attempts on reports.job_key = attempts.job_key
    window same_card as (partition by processes.file_id, processes.record_number, processes.card)
),

-- An epilog knows only the job id, so a requeued job's records can land on its next attempt.
claimed as (
    select * from recorded
    union all
    select recorded.* replace (sibling.job_key as job_key)
    from recorded
    inner join attempts as named on recorded.job_key = named.job_key
    inner join attempts as sibling
        on named.cluster = sibling.cluster and named.job_id = sibling.job_id
    where
        sibling.job_key <> named.job_key
        and recorded.started_at >= sibling.started_at
        and recorded.started_at < sibling.ended_at
),

claims as (
    select
        job_key,
        card,
        unnamed_card_number,
        pid,
        started_at,
        -- Without a start time a reused pid cannot be told from a repeated record.
        case when started_at is null then (job_key, duration_milliseconds) end as tiebreak,
        max(node) as node,
        max(duration_milliseconds) as duration_milliseconds,
        arg_max(
            gpu_utilization_percent, (coalesce(duration_milliseconds, 0), gpu_utilization_percent)
        ) as gpu_utilization_percent,
        max(memory_utilization_percent) as memory_utilization_percent,
        max(max_memory_bytes) as max_memory_bytes,
        -- The driver drops processes in the order in which they ended. So a full list is whole from
        -- its first end on, and one that mixes several cards from no known time. A longer list
        -- shows that nothing held it to that length.
        max(case
            when
                listed_count < {{ kept_finished_count() }}
                or (
                    finished_count > {{ kept_finished_count() }} * card_count
                    and listed_count < {{ kept_running_count() }}
                )
                then null
            when card_count = 1 or finished_count = {{ kept_finished_count() }}
                then coalesce(first_end_millisecond, {{ 2 ** 62 }})
            else {{ 2 ** 62 }}
        end) as whole_from_millisecond
    from claimed
    group by all
)

select
    claims.* exclude (duration_milliseconds, whole_from_millisecond),
    coalesce(claims.whole_from_millisecond > epoch_ms(attempts.started_at), false)
        as may_follow_dropped,
    -- A resized job goes on under a new record, which the same processes outlast.
    coalesce(attempts.state <> 'RESIZING', true)
    and {{ outlasts('attempts', 'claims.duration_milliseconds') }} as is_too_long,
    if(is_too_long, null, claims.duration_milliseconds) as duration_milliseconds,
    -- No epilog runs so long after its job.
    coalesce({{ seconds_between('attempts.ended_at', 'claims.started_at') }} > 86400, false)
        as began_long_after,
    attempts.id_block,
    attempts.cluster,
    attempts.job_id,
    hash(
        attempts.cluster, claims.card, claims.unnamed_card_number, claims.pid, claims.started_at,
        claims.tiebreak
    ) as process_hash,
    attempts.started_at as job_started_at,
    {{ seconds_outside('attempts', 'claims.started_at') }} as distance_seconds,
    distance_seconds <= {{ clock_skew_seconds() }} + attempts.clock_doubt_seconds
        as was_job_running,
    -- Zero is the best fit. Slurm's times are whole seconds, hence the slack at the end.
    case
        when claims.started_at < attempts.started_at or distance_seconds > 0 then 2
        when
            {{ seconds_between('attempts.ended_at', 'claims.started_at') }}
            + claims.duration_milliseconds // 1000 > 2 then 1
        else 0
    end as misfit
from claims
inner join attempts on claims.job_key = attempts.job_key
