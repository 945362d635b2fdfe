select * from {{ ref('int_job_shapes') }}
order by job_key
