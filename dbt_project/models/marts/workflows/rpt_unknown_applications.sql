with main as not materialized (
    select * from {{ ref('fct_job_applications') }}
    where is_main
),

summed as (
    select
        application,
        job_name,
        sum(allocated_gpu_seconds) / 3600 as allocated_gpu_hours,
        sum(allocated_cpu_seconds) / 3600 as allocated_cpu_hours,
        count(*) as attempt_count,
        count(distinct user_name) as user_count,
        arg_max(
            job_key,
            (coalesce(nullif(allocated_gpu_seconds, 0), allocated_cpu_seconds, 0)::hugeint << 64)
            + if(allocated_gpu_seconds > 0, 1::hugeint << 120, 0) + hash(job_key)
        ) as largest_job_key
    from {{ ref('int_job_summaries') }}
    where has_started and not is_recognised
    group by application, job_name
)

select
    row_number() over (
        order by
            -summed.allocated_gpu_hours, -summed.allocated_cpu_hours, summed.application,
            summed.job_name
    ) as review_rank,
    summed.* exclude (largest_job_key),
    jobs.job_id as example_job_id,
    jobs.account as example_account,
    main.executable as example_executable
from summed
inner join {{ ref('fct_jobs') }} as jobs on summed.largest_job_key = jobs.job_key
left join main on jobs.job_key = main.job_key
order by review_rank
