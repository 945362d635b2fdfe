-- One row per job on a node, producer and instant, with its CPU time as busy CPUs.
select
    device_id,
    producer_id,
    sampled_us,
    null::bigint as since_us,
    {{ counter_delta('cpu_milliseconds') }} < 0 as is_reset,
    null::double as load_ratio,
    if(is_reset, null, {{ counter_rate('cpu_milliseconds', '1e8') }} / 1000) as busy_cpus,
    process_memory_bytes,
    accounted_memory_bytes
from deduplicated
{{ in_time() }}
