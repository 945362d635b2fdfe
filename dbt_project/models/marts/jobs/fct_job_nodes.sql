select * exclude (id_block) from {{ scoped('int_job_nodes') }}
order by job_key, node_name
