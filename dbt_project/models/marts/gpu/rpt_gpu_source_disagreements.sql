{% set sources = {
    'device_samples': ('samples.gpu_utilization_ratio', 'samples.coverage_ratio'),
    'jobstats': ('jobstats.gpu_utilization_ratio', 'jobstats_coverage_ratio'),
    'process_records': ('records.gpu_utilization_ratio', 'records.coverage_ratio'),
    'slurm_gauge': ('gauge_utilization_ratio', 'gauge_coverage_ratio'),
} %}

with others as (
    {% for source_name, (utilization, coverage) in sources.items() %}
        select
            job_key,
            '{{ source_name }}' as other_source,
            {{ utilization }} as other_utilization_ratio,
            {{ coverage }}::double as other_coverage_ratio,
            {{ 'records.is_lower_bound' if source_name == 'process_records' else 'false' }}
                as is_other_lower_bound
        from {{ ref('int_gpu_evidence_gathered') }}
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
)

select
    chosen.job_key,
    chosen.utilization_source,
    chosen.gpu_utilization_ratio,
    chosen.coverage_ratio,
    others.other_source,
    others.other_utilization_ratio,
    others.other_coverage_ratio,
    others.other_utilization_ratio - chosen.gpu_utilization_ratio as difference,
    chosen.allocated_gpu_seconds
from {{ ref('int_job_gpu_utilization') }} as chosen
inner join others on chosen.job_key = others.job_key
-- A lower bound does not disagree with anything above it.
where difference > 0.1 or (difference < -0.1 and not others.is_other_lower_bound)
order by job_key, other_source
