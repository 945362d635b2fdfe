-- One row per sighting of a job attempt or array range, with its cluster and when it was observed.
{{ relabelled(ref('int_job_records_scoped'), [
    'submitted_at', 'eligible_at', 'started_at', 'ended_at', 'stated_end_at', 'seen_running_at',
]) }}
