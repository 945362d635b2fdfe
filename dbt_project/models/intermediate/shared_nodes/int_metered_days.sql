-- One row per block, cluster with energy meters, and UTC day on which the block's jobs ran there.
-- `stamp` changes if any job's hold on a node changes on that day, since each has a share.
with spans as (
    select
        id_block,
        cluster,
        node_list,
        cpu_count // nullif(node_count, 0) as weight,
        {{ span_columns('jobs') }}
    from {{ ref('int_jobs') }} as jobs
    where elapsed_seconds > 0 and cluster in (
        select cluster from {{ ref('int_jobs') }}
        where energy_joules > 0
    )
),

days as (
    select
        *,
        unnest(range(start_second // 86400, (end_second - 1) // 86400 + 1)) * 86400 as day_start
    from spans
)

select
    id_block,
    cluster,
    day_start,
    sum(sum(hash(
        node_list, weight, greatest(start_second, day_start), least(end_second, day_start + 86400)
    ))) over (partition by cluster, day_start) as stamp
from days
group by id_block, cluster, day_start
