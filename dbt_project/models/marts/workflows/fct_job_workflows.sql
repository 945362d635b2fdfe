select * from {{ ref('int_job_workflows') }}
order by job_key
