-- One row per line of a report by sreport.
select * replace (coalesce(cluster, 'default') as cluster)
from {{ source('raw', 'slurm_usage') }}
