-- One row per attempt with Slurm's energy, which is that of its whole nodes, and its share of it.
-- At each moment a node's energy goes to its jobs by their CPUs.
with periods as (
    select
        cluster,
        make_timestamptz(min(day_start) * 1000000) as from_at,
        make_timestamptz((max(day_start) + 86400) * 1000000) as to_at
    from {{ scoped('int_metered_days') }}
    group by cluster
),

-- The scope's attempts, and all that may have shared a node with them.
attempts as (
    select jobs.* from {{ ref('int_jobs') }} as jobs
    inner join periods on jobs.cluster = periods.cluster
    where
        jobs.started_at < periods.to_at
        and {{ plus_seconds('jobs.started_at', span_seconds('jobs')) }} > periods.from_at
),

spans as materialized (
    select
        job_key,
        cluster,
        node_list,
        if({{ in_scope() }}, energy_joules, null) as energy_joules,
        greatest(cpu_count // nullif(node_count, 0), 1) as weight,
        epoch_us(started_at) // 1000000 as start_second,
        start_second + {{ span_seconds('attempts') }} as end_second
    from attempts
    where elapsed_seconds > 0 and {{ span_seconds('attempts') }} > 0
),

nodes as (
    {{ nodes_of_lists('spans') }}
),

edges as (
    select
        spans.*,
        nodes.node_name,
        unnest([spans.start_second, spans.end_second]) as edge,
        unnest([1, -1]) as direction
    from spans
    inner join nodes on spans.node_list = nodes.node_list
),

loads as (
    select
        cluster,
        node_name,
        edge,
        sum(sum(weight * direction)) over in_time as total_weight,
        lead(edge) over in_time - edge as seconds
    from edges
    group by cluster, node_name, edge
    window in_time as (partition by cluster, node_name order by edge)
),

-- What one CPU would have been given up to each edge, in billionths of the node's seconds.
running as (
    select
        cluster,
        node_name,
        edge,
        coalesce(sum(seconds * 1000000000 // nullif(total_weight, 0)) over (
            partition by cluster, node_name order by edge
            rows between unbounded preceding and 1 preceding
        ), 0) as given
    from loads
)

select
    edges.job_key,
    edges.energy_joules,
    round(
        -sum(edges.direction * running.given * edges.weight)
        / sum(-edges.direction * edges.edge) / 1000000000,
        6
    ) as share_ratio
from edges
inner join running using (cluster, node_name, edge)
where edges.energy_joules > 0
group by edges.job_key, edges.energy_joules
