select * from {{ ref('int_job_gpus') }}
order by job_key, node_name, slurm_index
