select * from {{ ref('int_switch_links') }}
order by cluster, node_name, device_name, switch_name, valid_from_at
