-- One row per attempt, node, name of that node and UTC day with samples. The rollups read it.
with namesakes as (
    select host from {{ ref('int_node_allocations') }}
    group by host
    having min(nullif(cluster, 'default')) <> max(nullif(cluster, 'default'))
)

select
    allocations.*,
    namesakes.host is not null as has_namesake
from {{ ref('int_node_allocations') }} as allocations
left join namesakes on allocations.host = namesakes.host
