-- One row per host, with how many of its samples were attributed to a job.
with marked_slots as (
    select
        slot_id,
        is_ambiguous,
        slot_id in (select slot_id from claims) as is_claimed
    from slots
)

select
    getvariable('sample_table') as sample_table,
    devices.cluster,
    devices.host,
    greatest(
        count(distinct devices.device_id) filter (is_lesser_twin),
        count(distinct devices.device_id) filter (not is_lesser_twin)
    ) as device_count,
    min(segments.first_us) as first_us,
    max(segments.last_us) as last_us,
    sum(segments.row_count)::bigint as sample_count,
    coalesce(sum(segments.row_count) filter (slots.is_claimed), 0)::bigint as attributed_count,
    coalesce(sum(segments.row_count) filter (slots.is_ambiguous), 0)::bigint as ambiguous_count
from segments
inner join devices on segments.device_id = devices.device_id
inner join marked_slots as slots on segments.slot_id = slots.slot_id
where segments.producer_id > 0
group by all
