-- One row per node, producer and instant, with the memory in use.
select
    device_id,
    producer_id,
    sampled_us,
    null::bigint as since_us,
    false as is_reset,
    null::double as load_ratio,
    list_filter([
        memory_total_bytes - memory_available_bytes,
        deduplicated.memory_used_bytes,
        memory_total_bytes - memory_free_bytes - memory_buffer_bytes - memory_cache_bytes
    ], lambda used: used between 0 and coalesce(memory_total_bytes, used))[1] as memory_used_bytes
from deduplicated
