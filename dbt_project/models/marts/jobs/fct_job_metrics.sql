select
    job_key,
    {{ statistics_columns() }},
    device_count
from {{ ref('int_statistics_covered') }}
where node_name is null
order by job_key
