-- One row per attempt with steps: the CPU time, memory and GPU gauges of its steps together.
with steps as not materialized (
    select
        steps.*,
        -- Tasks that share a card each report all of its use.
        100 * coalesce(nullif(steps.gpu_count, 0), attempts.gpu_count) as most_gauge_percent
    from {{ ref('int_steps_merged') }} as steps
    inner join {{ ref('int_attempts_merged') }} as attempts on steps.job_key = attempts.job_key
    where {{ in_id_range('steps.shown_id') }} and {{ in_id_range('attempts.job_id') }}
),

-- Steps add up while they overlap, and not when one follows another. Within one second, ends
-- come before starts; a step shorter than a second stands between them.
changes as (
    select
        job_key,
        coalesce(epoch_us(started_at), 0) + coalesce(ended_at > started_at, true)::integer as tick,
        peak_memory_bytes as change_bytes
    from steps
    where peak_memory_bytes > 0
    union all
    select
        job_key,
        epoch_us(greatest(started_at, ended_at)) + (ended_at <= started_at)::integer as tick,
        -peak_memory_bytes as change_bytes
    from steps
    where peak_memory_bytes > 0 and started_at is not null and ended_at is not null
),

levels as (
    select
        job_key,
        sum(change_bytes) over (partition by job_key order by tick) as level_bytes
    from changes
),

peaks as (
    select
        job_key,
        try_cast(max(level_bytes) as bigint) as peak_memory_bytes
    from levels
    group by job_key
),

totals as (
    select
        job_key,
        shown_id,
        count(*) as step_count,
        try_cast(sum(used_cpu_milliseconds) as bigint) as used_cpu_milliseconds,
        nullif(max(max_task_memory_bytes), 0) as max_task_memory_bytes,
        bool_or(max_task_memory_bytes > 0 and peak_memory_bytes is null) as lacks_task_count,
        coalesce(bool_or(is_unfinished), false) as has_unfinished_step,
        sum(
            try_cast(least(gpu_gauge_percent, most_gauge_percent) as decimal(16, 4))
            * elapsed_seconds
        )
        filter (gpu_gauge_percent is not null) / 100 as gauge_busy_gpu_seconds,
        max(elapsed_seconds) filter (gpu_gauge_percent is not null) as gauge_seconds,
        -- The gauge adds up a task's cards, so it is one card's only if no task has several.
        max(case
            when gpu_count = 1 then coalesce(total_gpu_memory_bytes, max_task_gpu_memory_bytes)
            when task_count >= gpu_count then max_task_gpu_memory_bytes
        end) as gauge_card_memory_bytes,
        max(total_gpu_memory_bytes) as gauge_total_memory_bytes
    from steps
    group by job_key, shown_id
)

select
    totals.* exclude (lacks_task_count),
    case when totals.lacks_task_count is not true then peaks.peak_memory_bytes end
        as peak_memory_bytes
from totals
left join peaks on totals.job_key = peaks.job_key
