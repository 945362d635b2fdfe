with figures as (
    select
        job_key,
        node_name,
        device_name,
        {{ roofline_columns('1') }},
        max(cards.mean_memory_bytes) as mean_memory_bytes,
        max(cards.max_memory_bytes)::bigint as max_memory_bytes,
        max(cards.power_watts) as mean_power_watts
    from {{ ref('int_gpu_rooflines') }} as cards
    group by job_key, node_name, device_name
)

select * exclude (arithmetic) from figures
order by job_key, node_name, device_name
