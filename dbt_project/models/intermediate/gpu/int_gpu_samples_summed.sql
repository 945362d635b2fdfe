-- One row per attempt with samples of its cards. What it shared with others is left out.
with totals as (
    select * from {{ ref('int_statistics_covered') }}
    where node_name is null and scope = 'gpu' and not is_shared
),

loads as (
    select * from totals
    where metric = 'gpu_utilization_ratio' and not is_mig
),

-- Utilization is a glimpse, while DCGM's activity covers the time between samples too.
active as (
    select distinct job_key from totals
    where metric in ('gr_engine_active_ratio', 'sm_active_ratio') and max_value > 0
),

memory as (
    select
        job_key,
        max(max_value) filter (metric = 'gpu_memory_used_bytes') as used_bytes,
        max(max_value) filter (metric = 'gpu_memory_total_bytes') as total_bytes
    from {{ ref('int_statistics_covered') }}
    where
        device_name is not null and metric like 'gpu_memory%' and not is_shared
    group by job_key, node_name, device_name
),

peaks as (
    select
        job_key,
        max(used_bytes)::bigint as max_gpu_memory_bytes,
        max({{ capped_ratio('used_bytes', 'total_bytes') }}) as gpu_memory_ratio
    from memory
    -- A GPU cannot use more than it has, but for the rounding of the two.
    where coalesce(used_bytes <= 1.01 * nullif(total_bytes, 0), true)
    group by job_key
)

select
    job_key,
    loads.attribution,
    loads.max_value > 0 or job_key in (select active.job_key from active) as has_busy_sample,
    -- A card can have another name each day, so more names than cards prove nothing by themselves.
    loads.device_count = loads.held_count or (
        loads.device_count > loads.held_count
        and loads.covered_seconds > (loads.held_count - 0.5) * loads.span_seconds
    ) as has_every_card,
    loads.sample_count >= 3 * loads.device_count as has_several_samples,
    {{ capped_ratio('loads.covered_seconds', 'loads.expected_device_count * loads.span_seconds') }}
        as coverage_ratio,
    -- A suspended job keeps its cards, but that time is not counted as allocated.
    {{ capped_ratio('loads.time_weighted_mean * loads.span_seconds', 'attempts.elapsed_seconds') }}
        as gpu_utilization_ratio,
    peaks.max_gpu_memory_bytes,
    peaks.gpu_memory_ratio
from loads
full join peaks using (job_key)
inner join {{ scoped('int_jobs') }} as attempts using (job_key)
