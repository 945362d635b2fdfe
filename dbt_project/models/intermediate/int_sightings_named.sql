-- One row per sighting of an attempt, with its shown id even if its dump had only the raw one.
with sightings as materialized (
    select
        file_id,
        record_number,
        cluster,
        job_id,
        job_id_raw,
        is_array_range,
        has_ended,
        is_unfinished,
        submitted_at,
        started_at,
        ended_at,
        clock_doubt_seconds,
        user_name,
        node_list,
        observed_at,
        coalesce(started_at, submitted_at, observed_at) as seen_at
    from {{ ref('int_job_sightings') }}
),

-- Some other dump gave both ids. An array's last task inherits the raw id of its range.
linked as (
    select
        raw_only.file_id,
        raw_only.record_number,
        arg_min(both_ids.job_id, (
            both_ids.is_array_range,
            abs({{ seconds_between('raw_only.seen_at', 'both_ids.seen_at') }}),
            both_ids.job_id
        )) as job_id
    from sightings as raw_only
    inner join sightings as both_ids
        on raw_only.cluster = both_ids.cluster and raw_only.job_id_raw = both_ids.job_id_raw
    where
        raw_only.job_id is null
        and both_ids.job_id is not null
        and (raw_only.started_at is null or not both_ids.is_array_range)
        and abs({{ seconds_between('raw_only.seen_at', 'both_ids.seen_at') }})
        < {{ id_reuse_seconds() }}
    group by all
),

unlinked as (
    select
        sightings.cluster,
        sightings.job_id,
        sightings.seen_at,
        max(sightings.job_id_raw) as job_id_raw,
        max(sightings.submitted_at) as submitted_at,
        max(sightings.ended_at) as ended_at,
        max(sightings.user_name) as user_name,
        max(sightings.node_list) as node_list
    from sightings
    anti join linked using (file_id, record_number)
    where sightings.job_id is null or regexp_matches(sightings.job_id, '[_+]')
    group by
        sightings.cluster, sightings.job_id, sightings.seen_at,
        case when sightings.job_id is null then sightings.job_id_raw end
),

-- No dump gave both ids, so tasks and raw ids that agree in all else are paired in the order
-- in which Slurm numbers them: upwards, with the array's own id last.
candidates as (
    select
        raw_only.cluster,
        raw_only.seen_at,
        raw_only.job_id_raw,
        shown_only.job_id,
        regexp_extract(shown_only.job_id, '^\d+')::bigint as parent_id,
        try_cast(regexp_extract(shown_only.job_id, '\d+$') as bigint) as position,
        coalesce(raw_only.ended_at = shown_only.ended_at, false) as has_same_end,
        contains(shown_only.job_id, '_') and raw_only.job_id_raw = parent_id as is_last_task
    from unlinked as raw_only
    inner join unlinked as shown_only
        on raw_only.cluster = shown_only.cluster and raw_only.seen_at = shown_only.seen_at
    where
        raw_only.job_id is null
        and shown_only.job_id_raw is null
        and raw_only.job_id_raw >= parent_id
        and (raw_only.job_id_raw = parent_id or not contains(shown_only.job_id, '['))
        {% for fact in ['submitted_at', 'ended_at', 'user_name', 'node_list'] %}
            and coalesce(raw_only.{{ fact }} = shown_only.{{ fact }}, true)
        {% endfor %}
),

{% set ranks_agree %}
    row_number() over (partition by cluster, seen_at, job_id order by is_last_task, job_id_raw)
    = row_number() over (
        partition by cluster, seen_at, job_id_raw order by parent_id, position, job_id
    )
{% endset %}
sure_pairs as (
    select * from candidates
    where has_same_end
    qualify {{ ranks_agree }}
),

-- A row that was seen running fits any end, so it chooses among those left.
pairs as (
    select * from sure_pairs
    union all
    select * from candidates
    anti join sure_pairs as by_raw_id using (cluster, seen_at, job_id_raw)
    anti join sure_pairs as by_shown_id using (cluster, seen_at, job_id)
    qualify {{ ranks_agree }}
),

paired as (
    select
        cluster,
        seen_at,
        job_id_raw,
        min(job_id) as job_id
    from pairs
    group by all
),

named as (
    select
        sightings.* exclude (job_id, is_array_range, user_name, node_list, seen_at),
        coalesce(sightings.job_id, linked.job_id, paired.job_id, sightings.job_id_raw::varchar)
            as job_id,
        sightings.job_id is null and paired.job_id is not null as is_raw_id_inferred
    from sightings
    left join linked using (file_id, record_number)
    left join paired
        on
            sightings.cluster = paired.cluster
            and sightings.seen_at = paired.seen_at
            and sightings.job_id_raw = paired.job_id_raw
)

select * from named
where not contains(job_id, '[')
