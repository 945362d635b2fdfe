select
    application,
    workflow_category,
    is_ai,
    is_python,
    install_type,
    evidence,
    confidence,
    min(example_evidence) as example_evidence,
    min(example_path) as example_path,
    sum(attempt_count)::bigint as attempt_count,
    sum(main_attempt_count)::bigint as main_attempt_count,
    count(distinct user_name) as user_count,
    sum(allocated_gpu_seconds) / 3600 as allocated_gpu_hours,
    sum(allocated_cpu_seconds) / 3600 as allocated_cpu_hours,
    sum(recorded_run_count)::bigint as recorded_run_count,
    sum(run_count)::double as run_count,
    sum(run_seconds)::double / 3600 as run_hours
from {{ ref('int_applications_summed') }}
group by all
order by application, workflow_category, is_ai, is_python, install_type, evidence, confidence
