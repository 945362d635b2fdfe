select * from {{ ref('int_allocations') }}
order by allocation_key
