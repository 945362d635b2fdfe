-- One row per name under which a ColdFront server was pulled. The name is a setting, and two that
-- have the same allocation are one server, whose entry was renamed.
with allocations as (
    select distinct
        server,
        [external_id, title, account, resource] as identity
    from {{ ref('stg_allocations__grants') }}
    where server is not null
)

select
    own.server as server_name,
    min(other.server) as server
from allocations as own
inner join allocations as other on own.identity = other.identity
group by own.server
