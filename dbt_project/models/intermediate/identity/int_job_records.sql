-- One row per sighting of a job attempt or array range, from any scheduler. All that follows reads
-- jobs from here, so another scheduler needs only a staging model with these columns.
select * from {{ ref('stg_slurm__jobs') }}
