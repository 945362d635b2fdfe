-- One row per block, user and application, as it was installed and recognised.
with uses as (
    select
        applications.*,
        jobs.id_block,
        jobs.user_name,
        if(applications.is_main, jobs.allocated_gpu_seconds, 0) as allocated_gpu_seconds,
        if(applications.is_main, jobs.allocated_cpu_seconds, 0) as allocated_cpu_seconds
    from {{ ref('int_job_applications') }} as applications
    inner join {{ scoped('int_jobs') }} as jobs using (job_key)
)

select
    id_block,
    user_name,
    application,
    workflow_category,
    is_ai,
    is_python,
    install_type,
    evidence,
    confidence,
    min(evidence_detail) as example_evidence,
    min(install_path) as example_path,
    count(*) as attempt_count,
    count(*) filter (is_main) as main_attempt_count,
    sum(allocated_gpu_seconds) as allocated_gpu_seconds,
    sum(allocated_cpu_seconds) as allocated_cpu_seconds,
    sum(recorded_run_count) as recorded_run_count,
    sum(run_count::decimal(30, 6)) as run_count,
    sum(run_seconds::decimal(30, 6)) as run_seconds
from uses
group by all
