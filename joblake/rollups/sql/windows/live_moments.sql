-- One row per running job, with the moment at which it is judged. Samples take minutes to arrive,
-- so that is the time of its devices' latest ones.
with latest as (
    select
        job_key,
        max(last_us) // 1000000 as last_second
    from loads
    group by job_key, node_name, scope, device_name
    having last_second >= getvariable('now') - getvariable('max_sample_age_seconds')
)

select
    job_key,
    start_second,
    gpu_count,
    cpu_count,
    least(min(last_second), getvariable('now')) as moment,
    getvariable('now') + 1 as known_until
from jobs
left join latest using (job_key)
group by job_key, start_second, gpu_count, cpu_count
