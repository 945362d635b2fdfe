select * from {{ ref('int_association_periods') }}
order by cluster, account, user_name, partition_name, first_seen_at
