-- One row per node that has a snapshot or a setting, and name by which monitoring may know it.
with nodes as (
    select distinct
        cluster,
        node_name,
        host_name
    from {{ ref('int_node_periods') }}
),

names as (
    select
        cluster,
        node_name,
        -- Several nodes on one host, as in a test cluster, cannot be told apart by it.
        case
            when count(distinct node_name) over (partition by cluster, host_name) = 1
                then {{ short_host('host_name') }}
        end as other_name
    from nodes
    union all
    select
        null as cluster,
        node_name,
        {{ full_host('host') }} as other_name
    from {{ source('settings', 'hosts') }}
),

hosts as (
    select
        cluster,
        node_name,
        unnest([{{ short_host('node_name') }}, other_name]) as host
    from names
)

select distinct * from hosts
where host is not null
qualify cluster is null or not bool_or(cluster is null) over (partition by node_name, host)
