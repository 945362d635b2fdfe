-- One row per stored segment, with its new slot. Once a day's samples are gone, a job gets the
-- stored segments that lie wholly inside its run.
select
    stored.* replace (
        slots.slot_id as slot_id,
        least(stored.since_us, stored.first_us) as since_us
    )
from stored_segments as stored
inner join slots
    on
        stored.device_id = slots.device_id
        and stored.last_us >= slots.from_second * 1000000
        and stored.last_us < slots.to_second * 1000000
