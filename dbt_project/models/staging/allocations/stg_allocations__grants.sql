-- One row per sighting of an allocation, in a sheet or in ColdFront.
select * from {{ source('raw', 'allocations') }}
