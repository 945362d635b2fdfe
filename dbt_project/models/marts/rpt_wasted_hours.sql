-- The waste that no inference explains has rows of its own, so that the sums are whole.
with found as not materialized (
    select * from {{ ref('fct_job_inferences') }}
),

explained as (
    select
        job_key,
        count(wasted_gpu_seconds) > 0 as has_gpu_cause,
        count(wasted_cpu_seconds) > 0 as has_cpu_cause
    from found
    where coalesce(wasted_gpu_seconds, wasted_cpu_seconds) is not null
    group by job_key
),

parts as (
    select
        job_key,
        null as inference,
        if(explained.has_gpu_cause, null, measures.wasted_gpu_seconds) as gpu_seconds,
        if(explained.has_cpu_cause, null, measures.wasted_cpu_seconds) as cpu_seconds
    from {{ ref('fct_job_measures') }} as measures
    left join explained using (job_key)
    where gpu_seconds > 0 or cpu_seconds > 0
    union all
    select
        job_key,
        inference,
        wasted_gpu_seconds,
        wasted_cpu_seconds
    from found
)

select
    date_trunc('month', days.usage_date)::date as month_date,
    jobs.cluster,
    jobs.user_name,
    jobs.account,
    projects.project,
    parts.inference,
    count(*) as attempt_count,
    sum(round(parts.gpu_seconds * 1000)::hugeint) / 3600000 as wasted_gpu_hours,
    sum(round(parts.cpu_seconds * 1000)::hugeint) / 3600000 as wasted_cpu_hours
from parts
inner join {{ ref('fct_jobs') }} as jobs using (job_key)
inner join {{ ref('fct_job_days') }} as days using (job_key)
left join {{ ref('int_job_projects') }} as projects using (job_key)
where days.is_first_day
group by all
