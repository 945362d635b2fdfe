select * from {{ ref('int_job_bottlenecks') }}
order by job_key
