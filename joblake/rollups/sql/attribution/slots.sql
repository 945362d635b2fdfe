-- One row per device and interval of the day in which the same jobs, or none, were allocated it.
{% set day_start = "getvariable('day_start')" %}
with edges as (
    select
        device_id,
        unnest([{{ day_start }}, {{ day_start }} + 86400]) as edge
    from devices
    union
    select
        device_id,
        greatest(unnest([start_second, end_second]), {{ day_start }})
    from candidates
),

stretches as (
    select
        device_id,
        edge as from_second,
        lead(edge) over (partition by device_id order by edge) as to_second
    from edges
    qualify to_second is not null
),

present as (
    select
        stretches.*,
        candidates.* exclude (device_id, attribution),
        count(*) over (partition by stretches.device_id, from_second) as job_count,
        case
            when is_held then candidates.attribution
            when not is_held then null
            when scope = 'node' and job_count > 1 then 'shared_node'
            when job_count > 1 or has_shard then null
            when held_count >= coalesce(node_count, if(scope = 'node', null, most_seen_count))
                then 'whole_node'
            when scope = 'node' then 'only_job'
            -- Its devices are then the busiest, which takes seeing them all.
            when held_count > 0 and seen_count >= coalesce(node_count, most_seen_count)
                then 'only_job'
        end as attribution
    from stretches
    inner join candidates
        on
            stretches.device_id = candidates.device_id
            and stretches.from_second >= candidates.start_second
            and stretches.from_second < candidates.end_second
),

ranked as (
    select
        *,
        attribution is not null and rank() over (
            partition by device_id, from_second
            order by list_position({{ attributions() }}, attribution)
        ) = 1 as is_best
    from present
),

settled as (
    select
        device_id,
        from_second,
        -- Equal claims on what cannot be shared cancel out.
        count(*) filter (is_best) = 1 or bool_and(has_shard or scope = 'node') filter (is_best)
            as is_settled,
        case when is_settled then list_sort(list(struct_pack(
            job_key, node_name, attribution, start_second, held_count, is_spread_assumed,
            is_shared := has_shard or attribution = 'shared_node'
        )) filter (is_best)) end as claims,
        claims is null and bool_or(is_held is not false) as is_ambiguous
    from ranked
    group by device_id, from_second
),

changes as (
    select
        device_id,
        from_second,
        claims,
        coalesce(is_ambiguous, false) as is_ambiguous
    from stretches
    left join settled using (device_id, from_second)
    qualify
        (claims, coalesce(is_ambiguous, false)) is distinct from
        lag((claims, coalesce(is_ambiguous, false)))
            over (partition by device_id order by from_second)
)

select
    row_number() over (order by device_id, from_second)::integer as slot_id,
    *,
    lead(from_second, 1, {{ day_start }} + 86400) over (partition by device_id order by from_second)
        as to_second
from changes
