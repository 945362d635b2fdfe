-- One row per device and job that ran on its host and could have held it. `is_held` is null where
-- nothing says which of the host's devices the job had.
-- The linter takes a struct's fields for tables.
-- noqa: disable=RF01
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
        case
            when hosts.scope = 'gpu' and holdings.cards is not null
                then not hosts.is_mig and list_bool_or(list_transform(
                    holdings.cards,
                    lambda card: coalesce(
                        card.gpu_uuid = hosts.gpu_uuid,
                        card.nvml_index = hosts.gpu_index,
                        card.minor_number = hosts.gpu_minor
                    )
                ))
        end as by_prolog,
        coalesce(len(list_filter(
            hosts.labels,
            lambda label:
            label.job_id in (holdings.job_id, holdings.job_id_raw::varchar)
            and label.first_us < holdings.end_second * 1000000
            and label.last_us >= holdings.start_second * 1000000
        )) > 0, false)
        -- A label names the card that Slurm gave the job, and CUDA then used another.
        and not (hosts.scope = 'gpu' and holdings.has_order_doubt is true)
        -- An exporter gives every slice of a card the labels of all the card's jobs.
        and (
            not hosts.is_mig
            or coalesce(contains(holdings.gpu_type, lower(hosts.mig_profile)), true)
        ) as is_labelled,
        case
            when hosts.scope = 'core'
                then list_contains(list_transform(
                    holdings.cpu_ids,
                    lambda id:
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
