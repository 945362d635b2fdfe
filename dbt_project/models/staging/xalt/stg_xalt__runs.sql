-- One row per sighting of a run's start or end.
select * from {{ source('raw', 'xalt_runs') }}
