-- One row per attempt and sampled card on which a process held memory.
select distinct
    job_key,
    node_name,
    device_name
from {{ ref('int_statistics_covered') }}
where
    metric = 'gpu_memory_used_bytes' and device_name is not null and not is_shared
    -- The driver's reserve does not change, and merely opening a card takes over 64 MiB.
    and (max_value > {{ idle_card_bytes() }} or max_value - min_value > {{ 2 ** 26 }})
