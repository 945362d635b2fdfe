-- One row per node in a snapshot.
select * replace (coalesce(cluster, 'default') as cluster)
from {{ source('raw', 'slurm_nodes') }}
