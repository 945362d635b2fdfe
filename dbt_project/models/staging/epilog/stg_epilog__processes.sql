-- One row per NVML process record of a report.
select
    file_id,
    record_number,
    process_number,
    card,
    pid,
    started_at,
    duration_milliseconds,
    -- Sums of decimals are the same in any order; sums of floats are not.
    gpu_utilization_percent::decimal(7, 4) as gpu_utilization_percent,
    memory_utilization_percent,
    max_memory_bytes
from {{ source('raw', 'gpu_processes') }}
