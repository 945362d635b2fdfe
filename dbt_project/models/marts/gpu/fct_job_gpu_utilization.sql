select * from {{ ref('int_job_gpu_utilization') }}
order by job_key
