-- One row per sighting of a job step, with its cluster.
{{ config(materialized='view') }}

{{ relabelled('stg_slurm__steps', 'seen.job_id', ['started_at', 'ended_at']) }}
