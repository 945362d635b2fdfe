-- One row per node or NIC, leaf switch and period.
with xname_lists as materialized (
    select distinct
        cluster,
        node_list
    from {{ ref('int_jobs') }}
    where regexp_matches(node_list, '(?i)(^|,)x[\d\[][\d,\[\]-]*c[\d\[]')
),

listed_nodes as (
    {{ nodes_of_lists('xname_lists') }}
),

node_names as (
    select
        xname_lists.cluster,
        listed_nodes.node_name,
        listed_nodes.node_name as host
    from xname_lists
    inner join listed_nodes on xname_lists.node_list = listed_nodes.node_list
    union
    select
        cluster,
        node_name,
        host
    from {{ ref('int_hosts_named') }}
),

stated as materialized (
    select * from {{ ref('int_topologies_merged') }}
    union all by name
    select distinct
        cluster,
        'node_name' as origin,
        {{ distant_past() }} as stated_at,
        {{ distant_past() }} as valid_from_at,
        {{ distant_future() }} as valid_to_at,
        node_name,
        {{ chassis_of('host') }} as switch_name,
        'chassis' as switch_kind,
        []::varchar[] as upper_switches,
        []::bigint[] as upper_levels,
        false as is_disputed
    from node_names
    where switch_name is not null
),

nodes as (
    select distinct
        cluster,
        node_name
    from stated
),

-- What is stated without a cluster competes in each cluster that has a node of that name.
rivals as materialized (
    select
        stated.*,
        nodes.cluster as rival_cluster
    from stated
    inner join nodes on stated.node_name = nodes.node_name
    where stated.cluster is null or stated.cluster = nodes.cluster
),

periods as (
    select
        *,
        row_number() over in_time as period_number,
        lead(from_at) over in_time as to_at
    from (
        select distinct
            rival_cluster,
            node_name,
            unnest([valid_from_at, stated_at, valid_to_at]) as from_at
        from rivals
    ) as instants
    window in_time as (partition by rival_cluster, node_name order by from_at)
),

winners as (
    select
        rivals.*,
        periods.period_number,
        periods.from_at,
        periods.to_at
    from rivals
    inner join periods
        on
            rivals.node_name = periods.node_name
            and rivals.rival_cluster is not distinct from periods.rival_cluster
    where periods.from_at >= rivals.valid_from_at and periods.from_at < rivals.valid_to_at
    qualify rank() over (
        partition by rivals.rival_cluster, rivals.node_name, periods.from_at
        order by
            rivals.switch_kind = 'chassis',
            rivals.cluster is null,
            -- A first topology stands in before its time only where no other applies.
            greatest(rivals.stated_at, periods.from_at),
            list_position(['table', 'slurm', 'node_name'], rivals.origin)
    ) = 1
),

{% set link = 'cluster, node_name, device_name, switch_name, switch_kind, origin, upper_switches,
    upper_levels, is_disputed' %}

-- The periods in which a link stayed the same are joined.
stretches as (
    select
        *,
        period_number - row_number() over (partition by {{ link }} order by from_at) as stretch
    from winners
    where cluster is not distinct from rival_cluster
)

select
    cluster,
    node_name,
    device_name,
    switch_name,
    switch_kind,
    min(from_at) as valid_from_at,
    max(to_at) as valid_to_at,
    upper_switches,
    upper_levels,
    origin as link_source,
    is_disputed
from stretches
group by {{ link }}, stretch
