select * from {{ ref('int_job_days') }}
order by job_key, usage_date
