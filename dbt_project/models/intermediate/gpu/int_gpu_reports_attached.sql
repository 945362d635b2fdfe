-- One row per epilog report, with its attempt; null if no dump has that.
with stated as materialized (
    select
        comments.* replace (sightings.id_block as id_block),
        sightings.job_key,
        sightings.is_unfinished
    from {{ of_scoped_files('stg_epilog__reports') }} as comments
    -- An array range can carry a comment too, but it is no attempt.
    inner join {{ ref('int_job_records_keyed') }} as sightings using (file_id, record_number)
    union all by name
    select * exclude (resolved_job_id, is_raw_id_inferred)
    from ({{ scoped_records('stg_epilog__reports') }}) as files
    where origin = 'file'
),

stored as (
    select
        file_id,
        record_number,
        count(*) as process_count,
        max(started_at) as last_process_at
    from {{ of_scoped_files('stg_epilog__processes') }}
    semi join stated using (file_id, record_number)
    group by all
),

reports as (
    select
        stated.* exclude (process_count, is_unfinished, job_id_raw, line_number),
        -- A comment that was seen while the job ran has only the processes until then.
        stated.process_count > coalesce(stored.process_count, 0)
        or coalesce(stated.is_unfinished, false) as has_lost_records,
        -- The last process, since the first may be left over from an earlier job.
        coalesce(stated.job_started_at, stored.last_process_at) as seen_at
    from stated
    left join stored using (file_id, record_number)
),

candidates as (
    select
        reports.file_id,
        reports.record_number,
        attempts.job_key,
        {{ seconds_outside('attempts', 'reports.seen_at') }} as distance_seconds,
        abs({{ seconds_between('attempts.started_at', 'reports.seen_at') }}) as since_start_seconds
    from reports
    inner join {{ ref('int_attempt_ids') }} as attempts using (id_block, job_id)
    where
        reports.origin = 'file'
        and (
            coalesce(reports.cluster = attempts.cluster, true)
            or list_contains(attempts.former_clusters, reports.cluster)
        )
        and distance_seconds <= {{ clock_skew_seconds() }} + attempts.clock_doubt_seconds
),

owners as (
    select
        file_id,
        record_number,
        arg_min(job_key, (distance_seconds, since_start_seconds, job_key)) as job_key
    from candidates
    group by all
    -- A report without any time fits every attempt of its id, so there must be only one.
    having count(*) = 1 or count(since_start_seconds) > 0
)

select reports.* replace (coalesce(reports.job_key, owners.job_key) as job_key)
from reports
left join owners using (file_id, record_number)
