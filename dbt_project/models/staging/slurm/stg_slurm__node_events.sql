-- One row per sighting of a period in which a node was down or drained.
select * replace (coalesce(cluster, 'default') as cluster)
from {{ source('raw', 'slurm_node_events') }}
