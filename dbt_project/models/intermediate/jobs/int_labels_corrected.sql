-- One row per file and job that another file has under another cluster name or time zone.
-- Both come from settings, which can change or be wrong. What a dump says itself beats them, and
-- otherwise the settings of the later ingest do, since that is how they are corrected.
{# Time zones differ by quarters of an hour, and by at most 26 hours. #}
{% set quarter_seconds, widest_seconds = 900, 26 * 3600 %}

with files as (
    select * from {{ ref('int_files_placed') }}
),

-- In most blocks all dumps were read alike, and nothing below has to run.
mixed_blocks as (
    select id_block
    from {{ scoped('int_file_blocks') }}
    inner join files using (file_id)
    group by id_block
    having
        count(distinct local_timezone) > 1
        or (max(last_cluster) <> min(first_cluster) and bool_or(has_given_cluster))
),

sightings as not materialized (
    select
        jobs.file_id,
        jobs.id_block,
        jobs.own_id,
        jobs.job_id,
        coalesce(jobs.cluster, files.fallback_cluster) as cluster,
        jobs.submitted_at,
        jobs.started_at,
        jobs.ended_at,
        jobs.user_name,
        if(jobs.started_at is null, null, jobs.node_list) as node_list,
        if(jobs.has_ended, jobs.state, null) as state,
        files.given_timezone as timezone,
        files.committed_at,
        {{ names_its_cluster('jobs', 'files') }} as is_cluster_stated,
        {{ has_absolute_times('jobs', 'files') }} as is_absolute
    from {{ ref('int_job_records_scoped') }} as jobs
    semi join mixed_blocks using (id_block)
    inner join files on jobs.file_id = files.file_id
),

-- Sightings that may be of one attempt share a slot. A dump may lack either time.
slotted as not materialized (
    select
        *,
        epoch_us(if(is_by_submit, submitted_at, started_at)) // 1000000 as anchor_second,
        hash(job_id, is_by_submit, anchor_second % {{ quarter_seconds }}) as slot
    from sightings
    cross join (values (true), (false)) as anchors (is_by_submit)  -- noqa: AL05
    where anchor_second is not null
),

contested as materialized (
    select * from slotted
    where slot in (
        select seen.slot from slotted as seen
        group by seen.slot
        having min(hash(cluster, anchor_second)) <> max(hash(cluster, anchor_second))
    )
),

-- Overlapping dumps repeat a reading many times, which would make too many pairs.
{% set reading = 'slot, job_id, anchor_second, cluster, timezone, is_cluster_stated, is_absolute' %}
readings as (
    select
        {{ reading }},
        is_by_submit,
        {% for fact in [
            'submitted_at', 'started_at', 'ended_at', 'user_name', 'node_list', 'state',
            'committed_at',
        ] %}
            max({{ fact }}) as {{ fact }},
        {% endfor %}
        count(distinct anchor_second) over (partition by cluster, job_id, is_by_submit)
            as instant_count,
        epoch(timezone(timezone, to_timestamp(anchor_second))) as wall_clock_second
    from contested
    group by {{ reading }}, is_by_submit
),

pairs as (
    select
        own.*,
        other,
        other.anchor_second - own.anchor_second as shift_seconds
    from readings as own
    inner join readings as other on own.slot = other.slot and own.job_id = other.job_id
    where
        (own.cluster = other.cluster or not (own.is_cluster_stated and other.is_cluster_stated))
        {% for fact in ['user_name', 'node_list', 'state'] %}
            and coalesce(own.{{ fact }} = other.{{ fact }}, true)
        {% endfor %}
        {% for instant in ['submitted_at', 'started_at', 'ended_at'] %}
            -- The two zones may change their clocks between a job's times.
            and coalesce(
                {{ seconds_between('own.' ~ instant, 'other.' ~ instant) }} = shift_seconds
                or shift_seconds <> 0 and abs(
                    {{ seconds_between('own.' ~ instant, 'other.' ~ instant) }} - shift_seconds
                ) = 3600 and timezone(own.timezone, own.{{ instant }})
                = timezone(other.timezone, other.{{ instant }}),
                true
            )
        {% endfor %}
        and (
            shift_seconds = 0
            or own.wall_clock_second = other.wall_clock_second
            and not (own.is_absolute and other.is_absolute)
            -- Epoch seconds beside local times in a wrong zone. A job of scrontab, which runs
            -- again and again under one id, can look the same.
            or own.is_absolute <> other.is_absolute and own.instant_count <= 2
            and abs(shift_seconds) <= {{ widest_seconds }}
        )
),

chosen as (
    select
        {{ reading }},
        case
            when not is_cluster_stated then nullif(arg_max(other.cluster, (
                other.is_cluster_stated, other.is_cluster_stated and other.cluster = cluster,
                other.cluster <> 'default', other.committed_at, other.cluster
            )), cluster)
        end as new_cluster,
        case
            when not is_absolute then nullif(arg_max(shift_seconds, (
                other.is_absolute, other.is_absolute and shift_seconds = 0, other.committed_at,
                other.anchor_second
            )), 0)
        end as shift_seconds,
        max((other.is_absolute, other.committed_at)) as authority
    from pairs
    group by {{ reading }}
)

select
    contested.file_id,
    contested.id_block,
    contested.own_id,
    max(chosen.new_cluster) as cluster,
    -- Submit is part of an attempt's key, so it is the time that must come to agree.
    arg_max(
        chosen.shift_seconds, (chosen.authority, contested.is_by_submit, contested.anchor_second)
    ) as shift_seconds
from contested
inner join chosen using ({{ reading }})
where chosen.new_cluster is not null or chosen.shift_seconds is not null
group by contested.file_id, contested.id_block, contested.own_id
