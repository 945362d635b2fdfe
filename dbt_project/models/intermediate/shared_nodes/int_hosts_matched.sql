-- One row per host in the samples, with the node that Slurm knows by that name, if any.
with sampled as (
    select distinct
        cluster,
        host
    from {{ source('rollups', 'hosts') }}
),

known as (
    select
        cluster,
        host,
        node_name,
        false as is_former
    from {{ ref('int_node_allocations') }}
    union
    select
        unnest(former_clusters) as cluster,
        host,
        node_name,
        true as is_former
    from {{ ref('int_node_allocations') }}
    union
    select
        nodes.cluster,
        names.host,
        nodes.node_name,
        false as is_former
    from {{ ref('int_hosts_named') }} as names
    inner join {{ ref('int_node_periods') }} as nodes
        on names.node_name = nodes.node_name and coalesce(names.cluster = nodes.cluster, true)
)

select
    sampled.cluster as sampled_cluster,
    sampled.host,
    -- Samples without a cluster cannot choose between two that have a node of their name.
    if(count(distinct known.cluster) = 1, min(known.node_name), null) as node_name,
    coalesce(if(count(distinct known.cluster) = 1, min(known.cluster), sampled.cluster), 'default')
        as cluster
from sampled
left join known
    on
        sampled.host = known.host
        and coalesce(known.cluster in (sampled.cluster, 'default'), true)
        and (not known.is_former or sampled.cluster = known.cluster)
group by sampled.cluster, sampled.host
