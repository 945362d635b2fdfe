select * from {{ ref('int_job_windows') }}
order by job_key
