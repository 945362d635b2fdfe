-- One row per partition and node, and one with no node for each partition that has jobs.
-- Snapshots say which nodes a partition has. Of a partition that they lack, the jobs to be
-- replayed do, and there node_name can be a list such as g[01-04].
with snapshots as (
    select
        cluster,
        unnest(string_split(partitions, ',')) as partition_name,
        node_name,
        cpu_count,
        gpu_count,
        memory_bytes
    from dim_nodes
    where is_current
),

unseen as (
    select distinct
        cluster,
        coalesce(partition_name, '') as partition_name,
        node_list
    from fct_jobs
    anti join snapshots using (cluster, partition_name)
    where
        not contains(coalesce(partition_name, ''), ',')
        and epoch(coalesce(greatest(eligible_at, submitted_at), started_at))
        between $first_second and $last_second
)

select * from snapshots
union all by name
select distinct
    cluster,
    coalesce(split_part(partition_name, ',', 1), '') as partition_name
from fct_jobs
union all by name
select distinct
    cluster,
    partition_name,
    node_list as node_name
from unseen
where node_list not in ('None assigned', '(null)')
