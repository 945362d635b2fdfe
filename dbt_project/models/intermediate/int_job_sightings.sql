-- One row per sighting of a job attempt or array range, with its cluster and when it was observed.
{{ config(materialized='view') }}

{{ relabelled('stg_slurm__jobs', 'coalesce(seen.job_id, seen.job_id_raw::varchar)', [
    'submitted_at', 'eligible_at', 'started_at', 'ended_at', 'stated_end_at', 'seen_running_at',
]) }}
