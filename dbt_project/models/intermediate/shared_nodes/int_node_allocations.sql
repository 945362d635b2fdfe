-- One row per attempt, node, name by which monitoring may know that node, and UTC day with samples.
-- It has all that says which of the node's devices the attempt held, so a day whose rows are the
-- same as before needs no new rollup.
with spans as (
    select
        *,
        epoch_us(started_at) // 1000000 as start_second,
        start_second + {{ span_seconds('sized') }} as end_second
    from {{ ref('int_attempts_sized') }} as sized
    where node_list is not null
),

attempts as materialized (
    select * from (
        select
            *,
            unnest(range(start_second // 86400, (end_second - 1) // 86400 + 1)) * 86400 as day_start
        from spans
        where end_second > start_second
    ) as by_day
    semi join {{ ref('int_block_sample_days') }} using (id_block, day_start)
),

nodes as (
    {{ nodes_of_lists('attempts') }}
),

hardware as (
    select
        *,
        -- What the first snapshot shows is taken to have been there before it.
        if(row_number() over in_time = 1, '-infinity', first_seen_at) as known_from_at
    from {{ ref('int_node_periods') }}
    window in_time as (partition by cluster, node_name order by first_seen_at nulls first)
),

cards as (
    select
        job_key,
        node_name,
        -- Where the job's work may lie on other cards than these, they prove nothing.
        case
            when bool_or(has_order_doubt or unmeasured_reason = 'unknown_card') then null
            else list_sort(list(struct_pack(gpu_uuid := lower(gpu_uuid), nvml_index, minor_number)))
        end as cards,
        bool_or(has_order_doubt) as has_order_doubt
    from {{ ref('int_job_gpus') }}
    where gpu_uuid is not null and unmeasured_reason is distinct from 'mig_slice'
    group by all
),

allocations as (
    select
        attempts.id_block,
        attempts.day_start,
        coalesce(hosts.host, {{ short_host('nodes.node_name') }}) as host,
        attempts.job_key,
        attempts.cluster,
        attempts.former_clusters,
        attempts.job_id,
        attempts.job_id_raw,
        -- The components of a heterogeneous job are not each other's neighbours.
        coalesce(
            attempts.cluster || nullif(regexp_extract(':' || attempts.job_id, '^.*\+'), ''),
            attempts.job_key
        ) as party,
        nodes.node_name,
        greatest(attempts.start_second, attempts.day_start - {{ longest_gap_seconds() }})
            as start_second,
        least(attempts.end_second, attempts.day_start + 86400) as end_second,
        attempts.start_second as job_start_second,
        attempts.end_second as job_end_second,
        attempts.gpu_count as job_gpu_count,
        attempts.cpu_count as job_cpu_count,
        attempts.shard_count,
        attempts.gpu_type,
        -- Without a snapshot, a job is taken to be spread evenly if it can be.
        {% for kind in ['cpu', 'gpu'] %}
            coalesce(placed.{{ kind }}_count, case
                when attempts.{{ kind }}_count % nullif(attempts.node_count, 0) = 0
                    then attempts.{{ kind }}_count // attempts.node_count
                when attempts.node_list = nodes.node_name then attempts.{{ kind }}_count
            end) as {{ kind }}_count,
        {% endfor %}
        placed.job_key is null as is_spread_assumed,
        coalesce(attempts.shard_count > 0, false) or cards.job_key is not null
        or coalesce(placed.gpu_count, attempts.gpu_count, 1) > 0 as may_hold_gpus,
        cards.cards,
        cards.has_order_doubt,
        placed.gpu_indexes,
        placed.cpu_ids,
        hardware.gpu_count as node_gpu_count,
        hardware.cpu_count as node_cpu_count,
        hardware.socket_count,
        coalesce(nullif(hardware.threads_per_core, 0), attempts.threads_per_core, 1)
            as threads_per_core,
        clusters.gpu_numbering,
        clusters.cpu_numbering
    from attempts
    inner join nodes on attempts.node_list = nodes.node_list
    left join {{ ref('int_hosts_named') }} as hosts
        on nodes.node_name = hosts.node_name and coalesce(attempts.cluster = hosts.cluster, true)
    left join cards on attempts.job_key = cards.job_key and nodes.node_name = cards.node_name
    left join {{ scoped('int_job_nodes') }} as placed
        on attempts.job_key = placed.job_key and nodes.node_name = placed.node_name
    asof left join hardware
        on
            attempts.cluster = hardware.cluster
            and nodes.node_name = hardware.node_name
            and attempts.started_at >= hardware.known_from_at
    left join {{ source('settings', 'clusters') }} as clusters
        on attempts.cluster = clusters.cluster and clusters.partition_name is null
),

-- A running job's end moves with each pull, and must not make its earlier days look changed.
of_the_day as (
    select
        *,
        md5_number_lower(
            struct_pack(*columns(* exclude (job_start_second, job_end_second)))::varchar
        ) as day_stamp
    from allocations
)

select
    *,
    min(day_start) over (partition by job_key) as first_day,
    max(day_start) over (partition by job_key) as last_day,
    md5_number_lower((
        job_key, job_start_second, job_end_second, job_gpu_count, job_cpu_count
    )::varchar) as job_stamp
from of_the_day
