-- One row per reading, with its slot. Equality on the hour makes this a hash join, many times
-- faster than one on the range alone.
with slot_hours as (
    select
        slot_id,
        device_id,
        from_second,
        to_second,
        unnest(range(
            greatest(from_second, getvariable('chunk_start')) // 3600,
            (least(to_second, getvariable('chunk_end')) - 1) // 3600 + 1
        )) as hour
    from slots
)

select
    chosen.* replace (if(since_us < slots.from_second * 1000000, since_us, null) as since_us),
    sampled_us - chosen.since_us as given_interval_us,
    slots.slot_id
from counted_once as chosen
inner join slot_hours as slots
    on
        chosen.device_id = slots.device_id
        and chosen.sampled_us // 3600000000 = slots.hour
        and chosen.sampled_us >= slots.from_second * 1000000
        and chosen.sampled_us < slots.to_second * 1000000
