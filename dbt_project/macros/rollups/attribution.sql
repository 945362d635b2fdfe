{# Whose each device was at each moment of a day, from `devices` and that day's `holdings`. #}

{# The kernel's number for Slurm's CPU `id`. Slurm counts socket by socket, with a core's threads
   side by side. Linux lists every core's first thread first, and on some boards takes the
   sockets in turn. #}
{% macro kernel_cpu(id, cpu_count) -%}
    {% set core = '(' ~ id ~ ' // holdings.threads_per_core)' %}
    {% set core_count = '(' ~ cpu_count ~ ' // holdings.threads_per_core)' %}
    {% set per_socket = 'nullif(' ~ core_count ~ ' // nullif(holdings.socket_count, 0), 0)' %}
    case holdings.cpu_numbering
        when 'slurm' then {{ id }}
        when 'interleaved' then {{ id }} % holdings.threads_per_core * {{ core_count }}
            + {{ core }} % {{ per_socket }} * holdings.socket_count + {{ core }} // {{ per_socket }}
        else {{ id }} % holdings.threads_per_core * {{ core_count }} + {{ core }}
    end
{%- endmacro %}

{# One row per device and job that ran on its host and could have held it. `is_held` is null where
   nothing says which of the host's devices the job had. #}
{% macro rollup_candidates() %}
with hosts as (
    select
        *,
        count(*) over (partition by cluster, host, scope, is_lesser_twin) as seen_count,
        greatest(seen_count, count(*) over alike - seen_count) as most_seen_count,
        bool_or(gpu_index <> gpu_minor) over alike as has_two_orders,
        bool_or(is_mig) over alike as has_mig
    from devices
    window alike as (partition by cluster, host, scope)
),

compared as (
    select
        hosts.device_id,
        hosts.scope,
        hosts.is_mig,
        hosts.seen_count,
        hosts.most_seen_count,
        holdings.job_key,
        holdings.node_name,
        holdings.start_second,
        holdings.end_second,
        holdings.is_spread_assumed,
        hosts.scope = 'gpu' and coalesce(holdings.shard_count, 0) > 0 as has_shard,
        if(hosts.scope = 'gpu', holdings.gpu_count, holdings.cpu_count) as held_count,
        if(hosts.scope = 'gpu', holdings.node_gpu_count, holdings.node_cpu_count) as node_count,
        case when hosts.scope = 'gpu' and holdings.cards is not null then
            not hosts.is_mig and list_bool_or(list_transform(holdings.cards, lambda card: coalesce(
                card.gpu_uuid = hosts.gpu_uuid, card.nvml_index = hosts.gpu_index,
                card.minor_number = hosts.gpu_minor
            )))
        end as by_prolog,
        coalesce(len(list_filter(hosts.labels, lambda label:
            label.job_id in (holdings.job_id, holdings.job_id_raw::varchar)
            and label.first_us < holdings.end_second * 1000000
            and label.last_us >= holdings.start_second * 1000000
        )) > 0, false)
        -- A label names the card that Slurm gave the job, and CUDA then used another.
        and not (hosts.scope = 'gpu' and holdings.has_order_doubt is true)
        -- An exporter gives every slice of a card the labels of all the card's jobs.
        and (
            not hosts.is_mig or coalesce(contains(holdings.gpu_type, lower(hosts.mig_profile)), true)
        ) as is_labelled,
        case
            when hosts.scope = 'core' then list_contains(list_transform(
                holdings.cpu_ids, lambda id:
                {{ kernel_cpu('id', 'coalesce(holdings.node_cpu_count, hosts.seen_count)') }}
            ), hosts.core)
            when hosts.scope <> 'gpu' or hosts.has_mig or len(holdings.gpu_indexes) = 0 then null
            -- Slurm's index is a place in its own list, which then is neither number.
            when hosts.seen_count > holdings.node_gpu_count then null
            else list_contains(holdings.gpu_indexes, case
                when holdings.gpu_numbering = 'nvml' then hosts.gpu_index
                when holdings.gpu_numbering = 'minor' then hosts.gpu_minor
                when hosts.has_two_orders is not true
                    then coalesce(hosts.gpu_index, hosts.gpu_minor)
            end)
        end as by_index
    from hosts
    inner join holdings on {{ is_on_held_node('hosts') }}
    where hosts.scope <> 'gpu' or holdings.may_hold_gpus
),

labelled as (
    select
        *,
        count(*) filter (is_labelled) over (partition by job_key, node_name, scope) as label_count,
        case
            when scope = 'job' then is_labelled
            -- More labels than cards means that they are the node's, or the whole card's.
            when label_count between 1 and coalesce(nullif(held_count, 0), label_count)
                then is_labelled
        end as by_label
    from compared
)

select
    * exclude (by_prolog, by_label, by_index, is_labelled, label_count),
    coalesce(by_prolog, by_label, by_index) as is_held,
    case
        when by_prolog is not null then 'prolog_uuid'
        when by_label is not null then 'job_label'
        when by_index is not null then 'slurm_index'
    end as attribution
from labelled
{% endmacro %}

{# One row per device and stretch of the day in which the same jobs, or none, had it. #}
{% macro rollup_slots() %}
{% set day_start = "getvariable('day_start')" %}
with edges as (
    select device_id, unnest([{{ day_start }}, {{ day_start }} + 86400]) as edge from devices
    union
    select device_id, greatest(unnest([start_second, end_second]), {{ day_start }}) from candidates
),

stretches as (
    select
        device_id,
        edge as from_second,
        lead(edge) over (partition by device_id order by edge) as to_second
    from edges
    qualify to_second is not null
),

present as (
    select
        stretches.*,
        candidates.* exclude (device_id, attribution),
        count(*) over (partition by stretches.device_id, from_second) as job_count,
        case
            when is_held then candidates.attribution
            when not is_held then null
            when scope = 'node' and job_count > 1 then 'shared_node'
            when job_count > 1 or has_shard then null
            when held_count >= coalesce(node_count, if(scope = 'node', null, most_seen_count))
                then 'whole_node'
            when scope = 'node' then 'only_job'
            -- Its devices are then the busiest, which takes seeing them all.
            when held_count > 0 and seen_count >= coalesce(node_count, most_seen_count)
                then 'only_job'
        end as attribution
    from stretches
    inner join candidates
        on
            stretches.device_id = candidates.device_id
            and stretches.from_second >= candidates.start_second
            and stretches.from_second < candidates.end_second
),

ranked as (
    select
        *,
        attribution is not null and rank() over (
            partition by device_id, from_second
            order by list_position({{ attributions() }}, attribution)
        ) = 1 as is_best
    from present
),

settled as (
    select
        device_id,
        from_second,
        -- Equal claims on what cannot be shared cancel out.
        count(*) filter (is_best) = 1 or bool_and(has_shard or scope = 'node') filter (is_best)
            as is_settled,
        case when is_settled then list_sort(list(struct_pack(
            job_key, node_name, attribution, start_second, held_count, is_spread_assumed,
            is_shared := has_shard or attribution = 'shared_node'
        )) filter (is_best)) end as claims,
        claims is null and bool_or(is_held is not false) as is_ambiguous
    from ranked
    group by device_id, from_second
),

changes as (
    select
        device_id,
        from_second,
        claims,
        coalesce(is_ambiguous, false) as is_ambiguous
    from stretches
    left join settled using (device_id, from_second)
    qualify (claims, coalesce(is_ambiguous, false)) is distinct from
        lag((claims, coalesce(is_ambiguous, false))) over (partition by device_id order by from_second)
)

select
    row_number() over (order by device_id, from_second)::integer as slot_id,
    *,
    lead(from_second, 1, {{ day_start }} + 86400) over (partition by device_id order by from_second)
        as to_second
from changes
{% endmacro %}

{# One row per slot and job that it counts for. It needs the day's `segments`. #}
{% macro rollup_claims() %}
with offered as (
    select slot_id, device_id, from_second, to_second, unnest(claims, recursive := true)
    from slots
),

loads as (
    select
        offered.job_key,
        offered.node_name,
        offered.device_id,
        offered.held_count,
        devices.is_lesser_twin,
        -- Where nothing says how its devices were spread, a job's nodes are taken together.
        if(offered.is_spread_assumed, null, offered.node_name) as pool,
        coalesce(sum(segments.load_ratio.total), 0) as total,
        coalesce(sum(segments.load_ratio.n), 0) as n
    from offered
    inner join devices on offered.device_id = devices.device_id
    left join segments on offered.slot_id = segments.slot_id
    where offered.attribution = 'only_job' and devices.scope <> 'node'
    group by all
),

-- Nobody else was on the node, so any work on its cards or cores was this job's. A device whose
-- load went largely unread may have been the busy one, so it comes before those seen to be idle.
compared as (
    select *, n < 0.8 * max(n) over (partition by job_key, node_name, is_lesser_twin) as is_patchy
    from loads
),

placed as (
    select
        *,
        row_number() over (
            partition by job_key, node_name, is_lesser_twin
            order by total desc, is_patchy desc, device_id
        ) <= held_count as is_in_even_share
    from compared
),

busiest as (
    select job_key, node_name, device_id
    from placed
    window rivals as (partition by job_key, pool, is_lesser_twin)
    qualify
        row_number() over (
            rivals order by total desc, is_in_even_share desc, is_patchy desc, device_id
        ) <= count(*) filter (is_in_even_share) over rivals
        and (n > 0 or bool_and(is_in_even_share) over (partition by job_key, node_name, is_lesser_twin))
)

select
    offered.* exclude (start_second, held_count, is_spread_assumed),
    dense_rank() over (order by job_key, node_name, device_id)::integer as holding_id,
    -- A rate counts only if all of its interval does.
    start_second * 1000000 as earliest_us
from offered
inner join devices using (device_id)
where
    attribution <> 'only_job' or devices.scope = 'node'
    or (job_key, node_name, device_id) in (select (job_key, node_name, device_id) from busiest)
{% endmacro %}
