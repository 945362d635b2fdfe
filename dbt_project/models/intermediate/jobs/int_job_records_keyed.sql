-- One row per sighting, with the key of its attempt: a cluster, a job id and a submit time.
with sightings as materialized (
    select
        file_id,
        record_number,
        id_block,
        cluster,
        job_id,
        has_ended,
        is_unfinished,
        submitted_at,
        started_at,
        ended_at,
        clock_doubt_seconds,
        observed_at
    from {{ ref('int_job_records_relabelled') }}
    where not contains(job_id, '[')
),

-- In the hour that the clocks repeat, two dumps can read one Submit an hour apart.
agreed_submits as (
    select
        guess.file_id,
        guess.record_number,
        arg_min(other.submitted_at, (other.clock_doubt_seconds, other.submitted_at))
            as submitted_at
    from sightings as guess
    inner join sightings as other on guess.cluster = other.cluster and guess.job_id = other.job_id
    where
        guess.clock_doubt_seconds > 0
        and abs({{ seconds_between('guess.submitted_at', 'other.submitted_at') }})
        in (0, guess.clock_doubt_seconds)
    group by all
),

by_submit as materialized (
    select
        sightings.*,
        coalesce(agreed_submits.submitted_at, sightings.submitted_at) as keyed_at
    from sightings
    left join agreed_submits using (file_id, record_number)
    where sightings.submitted_at is not null
),

without_submit as materialized (
    select * from sightings
    where submitted_at is null
),

submitted_attempts as (
    select
        cluster,
        job_id,
        keyed_at,
        min(started_at) as started_at,
        max(ended_at) as ended_at,
        max(clock_doubt_seconds) as clock_doubt_seconds
    from by_submit
    semi join without_submit using (cluster, job_id)
    group by all
),

-- Without a Submit, a sighting is of the attempt that was running at its Start, or else of one
-- that was last seen waiting.
start_candidates as (
    select
        seen.cluster,
        seen.job_id,
        seen.started_at,
        known.keyed_at,
        abs({{ seconds_between('seen.started_at', 'known.started_at') }}) as distance_seconds
    from without_submit as seen
    inner join submitted_attempts as known
        on seen.cluster = known.cluster and seen.job_id = known.job_id
    where
        distance_seconds in (0, seen.clock_doubt_seconds, known.clock_doubt_seconds)
        or (seen.started_at > known.started_at and seen.started_at < known.ended_at)
        or (
            known.started_at is null
            and coalesce(known.ended_at = seen.started_at, true)
            and {{ seconds_between('known.keyed_at', 'seen.started_at') }}
            between 0 and {{ id_reuse_seconds() }}
        )
    -- A waiting attempt starts once; later starts are requeues.
    qualify
        distance_seconds is not null
        or seen.started_at = min(seen.started_at)
            over (partition by known.cluster, known.job_id, known.keyed_at)
),

start_matches as (
    select
        cluster,
        job_id,
        started_at,
        first(keyed_at order by distance_seconds asc nulls last, keyed_at desc) as keyed_at
    from start_candidates
    group by all
),

-- No dump has its Submit, but one may have seen it running since earlier.
earlier_starts as (
    select
        seen.cluster,
        seen.job_id,
        seen.started_at,
        min(other.started_at) as keyed_at
    from without_submit as seen
    inner join
        without_submit as other
        on seen.cluster = other.cluster and seen.job_id = other.job_id
    where
        other.started_at < seen.started_at
        and (
            seen.started_at < other.ended_at
            or {{ seconds_between('other.started_at', 'seen.started_at') }}
            in (seen.clock_doubt_seconds, other.clock_doubt_seconds)
        )
    group by all
),

by_start as materialized (
    select
        without_submit.*,
        coalesce(start_matches.keyed_at, earlier_starts.keyed_at, without_submit.started_at)
            as keyed_at
    from without_submit
    left join start_matches using (cluster, job_id, started_at)
    left join earlier_starts using (cluster, job_id, started_at)
    where without_submit.started_at is not null
),

known_attempts as (
    select
        cluster,
        job_id,
        keyed_at,
        min(started_at) as started_at
    from (
        select
            cluster,
            job_id,
            keyed_at,
            started_at
        from submitted_attempts
        union all
        select
            cluster,
            job_id,
            keyed_at,
            started_at
        from by_start
    ) as either
    group by all
),

-- With neither time, it is of the first attempt that had not started when it was seen.
by_id as (
    select
        seen.*,
        known.keyed_at
    from without_submit as seen
    left join known_attempts as known
        on
            seen.cluster = known.cluster
            and seen.job_id = known.job_id
            and (
                known.started_at is null
                or (not seen.has_ended and coalesce(seen.observed_at <= known.started_at, true))
            )
    where seen.started_at is null
    qualify
        row_number() over (partition by seen.file_id, seen.record_number order by known.keyed_at)
        = 1
),

keyed as materialized (
    select
        file_id,
        record_number,
        id_block,
        cluster,
        job_id,
        has_ended,
        is_unfinished,
        observed_at,
        concat_ws(':', cluster, job_id, epoch_us(keyed_at) // 1000000) as job_key
    from (
        select * from by_submit
        union all
        select * from by_start
        union all
        select * from by_id
    ) as every_way
),

-- A file may repeat an attempt, as joined dumps do. Once it has ended, its rows should agree.
repeated as (
    select
        keyed.job_key,
        jobs.*,
        jobs.started_at > max(jobs.stated_end_at) over (
            partition by keyed.job_key, jobs.file_id order by jobs.started_at, jobs.record_number
            rows between unbounded preceding and 1 preceding
        ) as follows_a_gap
    from keyed
    inner join {{ ref('int_job_records_relabelled') }} as jobs using (file_id, record_number)
    where hash(keyed.job_key) in (
        select hash(seen.job_key) from keyed as seen
        group by hash(seen.job_key), hash(seen.file_id)
        having count(*) > 1
    )
),

{% set facts = ['state', 'account', 'node_list', 'cpu_count', 'gpu_count', 'partition_name'] %}
{% set times = ['started_at', 'ended_at', 'elapsed_seconds'] %}
conflicts as (
    select
        job_key,
        bool_or(has_two_users) as has_two_users,
        bool_or(has_two_runs) as has_two_runs
    from (
        select
            job_key,
            coalesce(min(user_name) <> max(user_name), false) as has_two_users,
            -- The windows of `sacct --truncate` follow each other too, but abut and agree.
            coalesce(
                max(started_at) filter (has_ended)
                >= greatest(min(ended_at), min(started_at) filter (has_ended) + interval 1 second)
                and count(ended_at) > 0, false
            ) as are_in_turn,
            {% for name, columns in [('facts', facts), ('times', times)] %}
                coalesce(false {% for fact in columns %}
                    or min({{ fact }}) filter (has_ended) <> max({{ fact }}) filter (has_ended)
                {% endfor %}, false) as differs_in_{{ name }},
            {% endfor %}
            coalesce(
                max(memory_bytes - memory_resolution_bytes) filter (has_ended)
                - min(memory_bytes::hugeint + memory_resolution_bytes) filter (has_ended) > 0, false
            ) as differs_in_memory,
            are_in_turn
            and (differs_in_facts or differs_in_memory or coalesce(bool_or(follows_a_gap), false))
                as has_two_runs
        from repeated
        where not has_open_end
        group by job_key, file_id
    ) as by_file
    where
        has_two_users or has_two_runs or differs_in_facts or differs_in_memory
        or differs_in_times and not are_in_turn
    group by job_key
),

-- Rows of two users, or of runs that follow each other, are separate attempts whatever they claim.
parted as (
    select
        repeated.file_id,
        repeated.record_number,
        dense_rank() over (
            partition by repeated.job_key
            order by
                if(conflicts.has_two_runs, repeated.started_at, null),
                if(conflicts.has_two_users, repeated.user_name, null)
        ) as part_number
    from repeated
    inner join conflicts on repeated.job_key = conflicts.job_key
    where
        (repeated.started_at is not null or not conflicts.has_two_runs)
        and (repeated.user_name is not null or not conflicts.has_two_users)
)

select
    keyed.* exclude (job_key, has_ended),
    concat_ws(':', keyed.job_key, nullif(parted.part_number, 1)) as job_key,
    conflicts.job_key is not null as has_conflicting_rows
from keyed
left join conflicts on keyed.job_key = conflicts.job_key
left join parted using (file_id, record_number)
