select * from {{ ref('int_job_gpu_processes') }}
order by job_key, process_number
