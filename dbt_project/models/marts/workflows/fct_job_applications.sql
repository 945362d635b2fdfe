select * from {{ ref('int_job_applications') }}
order by job_key, application
