select
    cluster,
    month_date,
    utilization_source,
    unmeasured_reason,
    count(*) as attempt_count,
    count(*) filter (is_truncated) as truncated_attempt_count,
    count(*) filter (is_lower_bound) as lower_bound_attempt_count,
    sum(allocated_gpu_seconds) / 3600 as allocated_gpu_hours
from {{ ref('int_job_summaries') }}
where is_gpu_job
group by all
order by cluster, month_date, utilization_source, unmeasured_reason
