-- One row per sighting of a link.
select * from {{ source('raw', 'xalt_links') }}
