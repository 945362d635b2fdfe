-- One row per GPU of an attempt that the node collector saw.
select
    job_key,
    node as node_name,
    slurm_index,
    uuid as gpu_uuid,
    serial as serial_number,
    minor as minor_number,
    nvml_index,
    model as gpu_model,
    memory_bytes,
    matched_by,
    has_order_doubt,
    has_prolog,
    {{ capped_ratio('capped_busy_seconds', 'elapsed_seconds') }} as gpu_utilization_ratio,
    unmeasured_reason,
    process_count,
    max_memory_bytes,
    is_wrapped as has_wrapped_buffer,
    is_lower_bound
from {{ scoped('int_node_gpus_measured') }}
