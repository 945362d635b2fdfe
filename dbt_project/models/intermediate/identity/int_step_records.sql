-- One row per sighting of a job step, from any scheduler that has steps.
select * from {{ ref('stg_slurm__steps') }}
