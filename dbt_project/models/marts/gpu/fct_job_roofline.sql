select * from {{ ref('int_job_rooflines') }}
order by job_key
