select * from {{ ref('int_job_nics') }}
order by job_key, node_name, nic_kind, device_name
