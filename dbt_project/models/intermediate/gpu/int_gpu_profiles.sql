-- One row per attempt and card with profiling counters: its tallies, and which model it is.
with days as (
    select * from {{ scoped_rollup('rooflines') }}
    where tally_samples > 0
    union all by name
    select
        job_key,
        node_name,
        device_name,
        gpu_model,
        is_mig,
        is_shared,
        attribution,
        reason,
        true as is_exact,
        0 as tally_samples
    from {{ scoped_rollup('warnings') }}
    where is_profile_wrong and job_key is not null
),

summed as (
    select
        job_key,
        node_name,
        device_name,
        max(gpu_model) as sampled_name,
        bool_or(is_mig) as is_mig,
        bool_or(is_shared) as is_shared,
        bool_and(is_exact) as is_exact,
        {% for name in roofline_tallies() %}
            sum(tally_{{ name }}::hugeint) as {{ name }},
        {% endfor %}
        max(reason) as distrust_reason,
        {{ weakest('attribution') }} as attribution
    from days
    group by job_key, node_name, device_name
),

beside as (
    select
        job_key,
        node_name,
        device_name,
        max(covered_seconds) filter (regexp_matches(metric, '^(dram|fp|tensor)'))
            as covered_seconds,
        max(mean_value) filter (metric = 'power_watts') as power_watts,
        max(mean_value) filter (metric = 'gpu_memory_used_bytes') as mean_memory_bytes,
        max(max_value) filter (metric = 'gpu_memory_used_bytes') as max_memory_bytes,
        max(max_value) filter (metric = 'gpu_memory_total_bytes') as capacity_bytes
    from {{ scoped_rollup('statistics') }}
    where scope = 'gpu' and device_name is not null
    group by job_key, node_name, device_name
),

collected as (
    select
        job_key,
        node_name,
        min(gpu_model) as model,
        min(memory_bytes) as memory_bytes
    from {{ ref('int_job_gpus') }}
    group by job_key, node_name
    having min(gpu_model) = max(gpu_model)
),

node_types as (
    select
        cluster,
        node_name,
        lower(split_part(min(gpu_types), '=', 1)) as gpu_type
    from {{ ref('int_node_periods') }}
    group by cluster, node_name
    having min(gpu_types) = max(gpu_types) and not contains(min(gpu_types), ',')
),

named as (
    select
        summed.*,
        beside.* exclude (job_key, node_name, device_name),
        attempts.gpu_count,
        {{ span_seconds('attempts') }} as span_seconds,
        coalesce(summed.sampled_name, collected.model) as driver_name,
        coalesce(driver_name, attempts.gpu_type, node_types.gpu_type) as gpu_name,
        -- A site's default must not stand for a card that the driver names.
        if(driver_name is null, coalesce(of_partition.gpu_model, of_cluster.gpu_model), null)
            as default_name,
        try_cast(round(
            coalesce(beside.capacity_bytes, collected.memory_bytes, attempts.card_memory_bytes)
            / 2 ** 30
        ) as integer) as gib
    from summed
    inner join {{ scoped('int_jobs') }} as attempts using (job_key)
    left join beside using (job_key, node_name, device_name)
    left join collected using (job_key, node_name)
    left join node_types using (cluster, node_name)
    left join {{ source('settings', 'clusters') }} as of_cluster
        on attempts.cluster = of_cluster.cluster and of_cluster.partition_name is null
    left join {{ source('settings', 'clusters') }} as of_partition
        on
            attempts.cluster = of_partition.cluster
            and attempts.partition_name = of_partition.partition_name
),

guesses as (
    select
        gpu_name,
        default_name,
        gib,
        {{ gpu_name_key('gpu_name') }} as own_key,
        {{ gpu_name_key('default_name') }} as default_key,
        [
            own_key,
            {{ gpu_name_key("gpu_name || ' ' || gib || 'GB'") }},
            -- Nor for one of another type.
            if(coalesce(contains(default_key, own_key), true), default_key, null)
        ] as name_keys
    from named
    group by gpu_name, default_name, gib
),

models as (
    select
        guesses.gpu_name,
        guesses.default_name,
        guesses.gib,
        arg_min(known.gpu_model, list_position(guesses.name_keys, known.name_key)) as gpu_model
    from guesses
    inner join {{ ref('int_gpu_names') }} as known
        on list_contains(guesses.name_keys, known.name_key)
    group by guesses.gpu_name, guesses.default_name, guesses.gib
)

select
    named.* exclude (driver_name, default_name, gib)
    replace (coalesce(named.gpu_name, named.default_name) as gpu_name),
    -- A slice's activity is a share of the slice, whose peaks are not the card's.
    if(named.is_mig, null, models.gpu_model) as gpu_model
from named
left join models
    on
        named.gpu_name is not distinct from models.gpu_name
        and named.default_name is not distinct from models.default_name
        and named.gib is not distinct from models.gib
