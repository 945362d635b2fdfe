select * from {{ ref('int_job_network') }}
order by job_key
