-- One row per topology, node or NIC, and leaf switch. The files of one cluster, origin and
-- --observed-at are one topology, which lasts until the next of that cluster and origin.
with members as not materialized (
    select * from {{ ref('stg_hardware__switch_members') }}
),

files as materialized (
    select
        members.file_id,
        members.cluster,
        members.origin,
        coalesce(files.observed_at, {{ distant_past() }}) as stated_at,
        sum(len(members.node_names)) as link_count,
        count(*) as record_count,
        sum(hash(
            switch_name, switch_kind, node_names, device_name, xname, child_switches,
            parent_switches
        )) as file_hash
    from members
    inner join {{ ref('stg_lake__files') }} as files on members.file_id = files.file_id
    group by all
),

twins as (
    select
        *,
        stated_at = {{ distant_past() }} as is_undated,
        min(stated_at) filter (not is_undated) over (partition by cluster, origin, file_hash)
            as dated_at,
        min(stated_at) filter (not is_undated) over (partition by cluster, origin) as first_dated_at
    from files
),

-- To date a file, one ingests it again. The undated ones are dropped once each has a date, unless
-- they may also stand for the time before another topology.
current_files as materialized (
    select * from twins
    window same_date as (partition by cluster, origin, stated_at)
    qualify
        not is_undated
        or bool_or(dated_at is null) over same_date
        or min(dated_at) over same_date > first_dated_at
),

contents as (
    select
        cluster,
        origin,
        stated_at,
        sum(distinct file_hash) as content_hash
    from current_files
    group by all
),

-- A daily dump mostly repeats the one before, and is dropped before its nodes are listed.
changes as (
    select * from contents
    qualify
        content_hash is distinct from
        lag(content_hash) over (partition by cluster, origin order by stated_at)
),

topologies as materialized (
    select
        * exclude (content_hash),
        row_number() over (order by cluster, origin, stated_at) as topology_number,
        if(row_number() over in_time = 1, {{ distant_past() }}, stated_at) as valid_from_at,
        coalesce(lead(stated_at) over in_time, {{ distant_future() }}) as valid_to_at
    from changes
    window in_time as (partition by cluster, origin order by stated_at)
),

-- Where a topology's files differ, the one with more links wins, then the one with more records.
ranked_files as (
    select
        files.file_id,
        files.cluster,
        files.stated_at,
        topologies.topology_number,
        dense_rank() over (
            order by topologies.topology_number, -link_count, -record_count, file_hash
        ) as file_rank
    from current_files as files
    inner join topologies
        on
            files.cluster is not distinct from topologies.cluster
            and files.origin = topologies.origin
            and files.stated_at = topologies.stated_at
),

ranked as materialized (
    select
        members.*,
        files.* exclude (file_id, cluster)
    from members
    inner join ranked_files as files
        on members.file_id = files.file_id and members.cluster is not distinct from files.cluster
),

links as materialized (
    select distinct
        topology_number,
        file_rank,
        cluster,
        stated_at,
        node_name,
        if(switch_name is null, null, device_name) as device_name,
        coalesce(switch_name, {{ chassis_of('coalesce(xname, node_name)') }}) as switch_name,
        coalesce(switch_kind, 'chassis') as switch_kind,
        -- Lower is more exact.
        case
            when switch_kind is null then 4
            when switch_kind = 'block' then 3
            when device_name is null then 2
            else 1
        end as coarseness
    from (
        select
            *,
            unnest(node_names) as node_name
        from ranked
    ) as listed
),

chosen as (
    select * from links
    qualify
        coarseness = min(coarseness) over (partition by topology_number, node_name)
        and file_rank
        = min(file_rank) over (partition by topology_number, node_name, coarseness, device_name)
),

claims as (
    select
        * exclude (switch_name),
        list(switch_name) as switch_names
    from links
    group by all
),

known as (
    select distinct
        file_rank,
        switch_name
    from ranked
),

-- A table and Slurm may have different names for one switch, so they are compared only where
-- both use the name.
disputed as (
    select distinct
        chosen.topology_number,
        chosen.node_name
    from chosen
    inner join claims
        on
            chosen.node_name = claims.node_name
            and chosen.cluster is not distinct from claims.cluster
            and chosen.stated_at = claims.stated_at
            and chosen.switch_kind = claims.switch_kind
            and chosen.file_rank <> claims.file_rank
    left join known
        on claims.file_rank = known.file_rank and chosen.switch_name = known.switch_name
    where
        coalesce(chosen.device_name = claims.device_name, true)
        and not list_contains(claims.switch_names, chosen.switch_name)
        and (chosen.topology_number = claims.topology_number or known.file_rank is not null)
),

uplinks as materialized (
    select distinct
        topology_number,
        switch_name,
        parent_name
    from (
        select
            topology_number,
            file_rank,
            unnest(child_switches) as switch_name,
            ranked.switch_name as parent_name
        from ranked
        union all
        select
            topology_number,
            file_rank,
            switch_name,
            unnest(parent_switches) as parent_name
        from ranked
    ) as stated
    qualify file_rank = min(file_rank) over (partition by topology_number, switch_name)
),

ancestors as (
    with recursive climbed as (
        select
            topology_number,
            switch_name,
            parent_name as upper_name,
            1 as step_count
        from uplinks
        union
        select
            climbed.topology_number,
            climbed.switch_name,
            uplinks.parent_name as upper_name,
            climbed.step_count + 1 as step_count
        from climbed
        inner join uplinks
            on
                climbed.topology_number = uplinks.topology_number
                and climbed.upper_name = uplinks.switch_name
        -- A file with a loop is refused, but two files could close one between them.
        where climbed.step_count < 16 and uplinks.parent_name <> climbed.switch_name
    )

    select distinct
        topology_number,
        switch_name,
        upper_name,
        max(step_count) over (partition by topology_number, upper_name)::bigint as upper_level
    from climbed
),

paths as (
    select
        topology_number,
        switch_name,
        list(upper_name order by upper_level, upper_name) as upper_switches,
        list(upper_level order by upper_level, upper_name) as upper_levels
    from ancestors
    group by all
)

select
    topologies.* exclude (topology_number),
    chosen.node_name,
    chosen.device_name,
    chosen.switch_name,
    chosen.switch_kind,
    coalesce(paths.upper_switches, []) as upper_switches,
    coalesce(paths.upper_levels, []) as upper_levels,
    disputed.node_name is not null as is_disputed
from chosen
inner join topologies on chosen.topology_number = topologies.topology_number
left join paths
    on chosen.topology_number = paths.topology_number and chosen.switch_name = paths.switch_name
left join disputed
    on chosen.topology_number = disputed.topology_number and chosen.node_name = disputed.node_name
