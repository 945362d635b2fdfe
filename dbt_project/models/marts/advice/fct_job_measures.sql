select * from {{ ref('int_job_measures') }}
order by job_key
