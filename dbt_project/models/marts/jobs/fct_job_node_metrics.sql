select
    job_key,
    node_name,
    {{ statistics_columns() }},
    device_count
from {{ ref('int_statistics_covered') }}
where node_name is not null and device_name is null
order by job_key
