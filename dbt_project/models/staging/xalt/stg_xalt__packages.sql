-- One row per sighting of a package in a run.
select * from {{ source('raw', 'xalt_packages') }}
