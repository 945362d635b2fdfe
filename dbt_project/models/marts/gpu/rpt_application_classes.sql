with jobs as (
    {{ gpu_jobs_to_sum() }}
),

-- The paper looks only at jobs that used their GPUs.
runs as (
    select
        runs.application,
        runs.is_ai,
        runs.is_python,
        runs.install_type,
        count(*) as recorded_run_count,
        count(*) - count(runs.run_seconds) as untimed_run_count,
        sum(runs.run_weight::decimal(28, 6)) as run_count,
        sum((runs.run_weight * runs.run_seconds)::decimal(28, 6)) as run_seconds
    from {{ ref('fct_application_runs') }} as runs
    inner join jobs on runs.job_key = jobs.job_key
    where jobs.has_used and not runs.is_utility
    group by all
),

attempts as (
    select
        application,
        is_ai,
        is_python,
        install_type,
        count(*) as attempt_count,
        sum(elapsed_seconds) as elapsed_seconds,
        sum(utilization) as utilization_sum,
        count(utilization) as measured_count
    from jobs
    where has_used
    group by all
),

both_kinds as (
    select * from runs
    union all by name
    select * from attempts
),

applications as (
    select
        kinds.classification,
        application,
        case
            when classification = 'ai' then {{ ai_class('is_ai') }}
            when classification = 'install_type' then coalesce(install_type, 'unknown')
            when is_python then 'python'
            when not is_python then 'other'
            else 'unknown'
        end as class,
        sum(recorded_run_count) as recorded_run_count,
        sum(untimed_run_count) as untimed_run_count,
        sum(run_count) as run_count,
        sum(run_seconds) as run_seconds,
        sum(attempt_count) as attempt_count,
        sum(elapsed_seconds) as elapsed_seconds,
        case when application is not null then sum(utilization_sum) // sum(measured_count) end
            as utilization
    from both_kinds
    cross join (values ('ai'), ('install_type'), ('ai_language')) as kinds (classification)
    where classification <> 'ai_language' or is_ai
    group by classification, application, class
)

select
    classification,
    class,
    count(application) as application_count,
    sum(recorded_run_count)::bigint as recorded_run_count,
    sum(untimed_run_count)::bigint as untimed_run_count,
    sum(run_count)::double as run_count,
    sum(run_seconds)::double / 3600 as run_hours,
    coalesce(sum(attempt_count), 0)::bigint as attempt_count,
    if(sum(attempt_count) is null, 0, sum(elapsed_seconds)) / 3600 as elapsed_hours,
    count(utilization) as measured_application_count,
    {{ quartiles('utilization::bigint') }}
from applications
group by classification, class
order by classification, class
