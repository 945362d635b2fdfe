select
    job_key,
    node_name,
    device_name,
    {{ statistics_columns() }},
    gpu_uuid,
    gpu_model
from {{ ref('int_statistics_covered') }}
where device_name is not null
order by job_key
