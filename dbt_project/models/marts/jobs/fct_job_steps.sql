select
    job_key,
    step_id,
    step_name,
    state,
    exit_code,
    exit_signal,
    started_at,
    ended_at,
    elapsed_seconds,
    node_list,
    node_count,
    cpu_count,
    gpu_count,
    task_count,
    if(
        {{ is_impossible_cpu_time('used_cpu_milliseconds', 'cpu_count', 'elapsed_seconds') }},
        null, used_cpu_milliseconds / 1000
    ) as used_cpu_seconds,
    max_task_memory_bytes,
    peak_memory_bytes,
    disk_read_bytes,
    disk_write_bytes,
    energy_joules,
    gpu_gauge_percent / 100 as gauge_busy_gpu_count,
    if(
        {{ overfills('total_gpu_memory_bytes / nullif(gpu_count, 0)', 'null') }},
        null, total_gpu_memory_bytes
    ) as gauge_gpu_memory_bytes,
    submit_line
from {{ ref('int_steps_merged') }}
where job_key in (select job_key from {{ scoped('int_jobs') }})
order by job_key, step_id
