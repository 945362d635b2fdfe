-- One row per attempt for which the node collector's records are the evidence.
-- They say which cards they cover, so a card that nobody read is left out, not taken as idle.
with totals as (
    select
        job_key,
        count(busy_seconds) as measured_card_count,
        count(*) as card_count,
        sum(busy_seconds) as busy_gpu_seconds,
        sum(capped_busy_seconds) as capped_busy_gpu_seconds,
        sum(process_count)::bigint as counted_process_count,
        max(max_memory_bytes) as max_gpu_memory_bytes,
        max({{ capped_ratio('max_memory_bytes', 'memory_bytes') }}) as gpu_memory_ratio,
        bool_or(has_busy_process) as has_busy_process,
        count(*) filter (process_count > 0) as opened_card_count,
        bool_or(has_impossible_value) as has_impossible_value,
        bool_or(is_wrapped) as has_wrapped_buffer,
        bool_or(is_lower_bound) as is_lower_bound,
        min(unmeasured_reason) as card_reason
    from {{ scoped('int_node_gpus_measured') }}
    group by job_key
)

select
    totals.job_key,
    if(totals.measured_card_count = 0, totals.card_reason, null) as unmeasured_reason,
    totals.counted_process_count,
    totals.max_gpu_memory_bytes,
    totals.gpu_memory_ratio,
    totals.has_busy_process,
    totals.opened_card_count,
    totals.has_impossible_value,
    totals.has_wrapped_buffer,
    totals.is_lower_bound,
    {{ ratio('totals.busy_gpu_seconds', 'attempts.gpu_count * attempts.elapsed_seconds') }}
        as process_weighted_utilization,
    {{ capped_ratio(
        'totals.capped_busy_gpu_seconds', 'totals.measured_card_count * attempts.elapsed_seconds'
    ) }} as gpu_utilization_ratio,
    {{ capped_ratio(
        'totals.measured_card_count', 'greatest(attempts.gpu_count, totals.card_count)'
    ) }} as coverage_ratio
from totals
inner join {{ scoped('int_jobs') }} as attempts using (job_key)
left join {{ ref('int_process_records_summed') }} as other_epilog using (job_key)
-- A site's own epilog may have read the cards, or cleared them, before this one.
where not coalesce(
    other_epilog.counted_process_count > 0
    and other_epilog.gpu_utilization_ratio is not null
    and (totals.measured_card_count = 0 or totals.counted_process_count = 0),
    false
)
