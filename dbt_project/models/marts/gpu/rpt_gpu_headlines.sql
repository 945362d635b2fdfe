with gpu_jobs as (
    {{ gpu_jobs_to_sum() }}
),

jobs as (
    select
        *,
        {{ billionths('process_weighted_utilization') }} as equation_1,
        {{ billionths('gpu_memory_ratio') }} as memory_use,
        if(has_used, memory_use, null) as used_memory_use,
        if(utilization is null, null, elapsed_seconds) as measured_length,
        if(elapsed_seconds is null, null, utilization) as timed_utilization
    from gpu_jobs
),

totals as (
    select
        cluster,
        {{ gpu_use() }},
        count(equation_1) as process_weighted_attempt_count,
        {{ mean_of_billionths('equation_1') }} as mean_process_weighted_utilization,
        count(memory_use) as memory_attempt_count,
        {{ mean_of_billionths('memory_use') }} as mean_memory_ratio,
        {{ mean_of_billionths('used_memory_use') }} as mean_used_memory_ratio,
        {{ correlation('measured_length', 'timed_utilization') }} as length_correlation
    from jobs
    group by grouping sets ((cluster), ())
    having count(*) > 0
),

users as (
    select
        cluster,
        count(*) as job_count,
        sum(utilization) // count(utilization) as utilization
    from jobs
    where user_name is not null
    group by grouping sets ((cluster, user_name), (user_name))
    having count(jobs.utilization) > 0
),

across_users as (
    select
        cluster,
        count(*) as measured_user_count,
        {{ correlation('job_count', 'utilization') }} as job_count_correlation
    from users
    group by cluster
)

select
    totals.*,
    coalesce(across_users.measured_user_count, 0) as measured_user_count,
    across_users.job_count_correlation
from totals
left join across_users on totals.cluster is not distinct from across_users.cluster
order by cluster
