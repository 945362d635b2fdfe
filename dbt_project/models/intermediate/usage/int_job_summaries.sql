-- One row per attempt, with what the reports over the whole lake need. They then join nothing.
with main as (
    select * from {{ ref('int_job_applications') }}
    where is_main
)

select
    jobs.id_block,
    jobs.job_key,
    jobs.cluster,
    jobs.user_name,
    jobs.state,
    jobs.has_ended,
    jobs.started_at is not null as has_started,
    jobs.submitted_at,
    case
        when has_started and jobs.elapsed_seconds is not null
            then date_trunc('month', jobs.job_date)::date
    end as month_date,
    jobs.elapsed_seconds,
    jobs.time_limit_seconds,
    jobs.cpu_count,
    jobs.gpu_count,
    jobs.allocated_cpu_seconds,
    jobs.allocated_gpu_seconds,
    gpus.job_key is not null as is_gpu_job,
    gpus.utilization_source,
    gpus.unmeasured_reason,
    gpus.is_truncated,
    gpus.is_lower_bound,
    workflows.workflow_category,
    workflows.is_ai,
    coalesce(workflows.evidence, 'project_description') <> 'project_description' as is_recognised,
    main.application,
    -- "Python" could be anything, so its jobs are listed by their names.
    if(not is_recognised and main.is_bare_interpreter is not false, jobs.job_name, null) as job_name
from {{ scoped('int_jobs') }} as jobs
inner join {{ ref('int_job_workflows') }} as workflows on jobs.job_key = workflows.job_key
left join {{ ref('int_job_gpu_utilization') }} as gpus on jobs.job_key = gpus.job_key
left join main on jobs.job_key = main.job_key
