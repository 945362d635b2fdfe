-- One row per block, month, user, project and inference.
-- The waste that no inference explains has rows of its own, so that the sums are whole.
with found as not materialized (
    select * from {{ ref('int_job_inferences') }}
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
    from {{ ref('int_job_measures') }} as measures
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
    jobs.id_block,
    date_trunc('month', jobs.job_date)::date as month_date,
    jobs.cluster,
    jobs.user_name,
    jobs.account,
    projects.project,
    parts.inference,
    count(*) as attempt_count,
    sum(round(parts.gpu_seconds * 1000)::hugeint) as wasted_gpu_milliseconds,
    sum(round(parts.cpu_seconds * 1000)::hugeint) as wasted_cpu_milliseconds
from parts
inner join {{ scoped('int_jobs') }} as jobs using (job_key)
left join {{ ref('int_job_projects') }} as projects using (job_key)
where jobs.elapsed_seconds is not null
group by all
