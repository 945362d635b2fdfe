-- One row per association in a snapshot.
select * replace (coalesce(cluster, 'default') as cluster)
from {{ source('raw', 'slurm_associations') }}
