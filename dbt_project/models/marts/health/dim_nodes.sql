select * from {{ ref('int_node_periods') }}
order by cluster, node_name, first_seen_at
