-- One row per allocation, and cluster and account whose jobs it can be charged for.
with recursive allocations as (
    select * from {{ ref('int_allocations') }}
),

clusters as (
    select cluster from {{ ref('int_clusters') }}
),

parents as (
    select
        cluster,
        lower(account) as account,
        arg_max(lower(parent_account), coalesce(first_seen_at, '-infinity')) as parent_account
    from {{ ref('int_association_periods') }}
    where user_name is null and parent_account is not null
    group by all
),

-- Slurm charges an account for those below it. The depth limit ends a cycle of stale snapshots.
reached as (
    select
        allocations.allocation_key,
        clusters.cluster,
        unnest(string_split(allocations.account, ',')) as account,
        0 as depth
    from allocations
    cross join clusters
    where coalesce(lower(clusters.cluster) in string_split(allocations.cluster, ','), true)
    union
    select
        reached.allocation_key,
        reached.cluster,
        parents.account,
        reached.depth + 1 as depth
    from reached
    inner join parents
        on reached.cluster = parents.cluster and reached.account = parents.parent_account
    where reached.depth < 16
),

nearest as (
    select
        allocation_key,
        cluster,
        account,
        min(depth) as depth
    from reached
    group by all
)

select
    nearest.*,
    allocations.* exclude (allocation_key, cluster, account),
    -- Where two could be charged: the nearest account's, one for that cluster, then the renewal.
    -- One that ended on an unknown day yields to any other.
    row_number() over (
        partition by nearest.cluster, nearest.account
        order by
            allocations.is_closed and allocations.end_date is null, nearest.depth asc,
            allocations.cluster is null, allocations.start_date desc nulls last,
            allocations.is_closed asc, allocations.end_date desc, nearest.allocation_key asc
    ) as precedence,
    allocations.project <> allocations.account as has_project_name
from nearest
inner join allocations on nearest.allocation_key = allocations.allocation_key
