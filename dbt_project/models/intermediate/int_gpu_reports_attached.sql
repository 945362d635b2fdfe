-- One row per epilog report, with its attempt; null if no dump has that.
with stored as (
    select
        file_id,
        record_number,
        count(*) as process_count,
        max(started_at) as last_process_at
    from {{ ref('stg_epilog__processes') }}
    group by all
),

reports as (
    select
        reports.* exclude (process_count),
        reports.process_count > coalesce(stored.process_count, 0) as has_lost_records,
        -- The last process, since the first may be left over from an earlier job.
        coalesce(reports.job_started_at, stored.last_process_at) as seen_at
    from {{ source('raw', 'gpu_reports') }} as reports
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
    inner join {{ ref('int_attempt_ids') }} as attempts on reports.job_id = attempts.job_id
    where
        (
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

select
    reports.* exclude (has_lost_records),
    -- A comment that was seen while the job ran has only the processes until then.
    reports.has_lost_records or coalesce(sightings.is_unfinished, false) as has_lost_records,
    coalesce(sightings.job_key, owners.job_key) as job_key
from reports
left join owners using (file_id, record_number)
left join {{ ref('int_sightings_keyed') }} as sightings using (file_id, record_number)
-- An array range can carry a comment too, but it is no attempt.
where reports.origin = 'file' or sightings.job_key is not null
