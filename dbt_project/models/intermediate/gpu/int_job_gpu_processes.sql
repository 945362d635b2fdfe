-- One row per GPU process that counts for an attempt.
with collected as (
    select * from {{ ref('int_node_records_summed') }}
),

processes as (
    select * from {{ scoped('int_node_processes_counted') }}
    semi join collected using (job_key)
    union all by name
    select * from {{ ref('int_gpu_processes_attributed') }}
    anti join collected using (job_key)
    where is_counted
)

select
    job_key,
    row_number() over (
        partition by job_key
        order by started_at, card, unnamed_card_number, pid, duration_milliseconds, node
    ) as process_number,
    card as card_id,
    pid,
    started_at,
    node as node_name,
    duration_milliseconds / 1000 as duration_seconds,
    gpu_utilization_percent::double / 100 as gpu_utilization_ratio,
    case when memory_utilization_percent between 0 and 100 then memory_utilization_percent / 100 end
        as memory_activity_ratio,
    max_memory_bytes,
    coalesce(is_contested, false) as is_contested
from processes
