select * exclude (id_block) from {{ ref('int_array_ranges') }}
order by cluster, array_job_id, submitted_at, task_ids, state, ended_at
