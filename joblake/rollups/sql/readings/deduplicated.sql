-- One row per device, producer and instant. Overlapping files repeat a sample, and some producers
-- give each metric a row of its own.
select
    device_id,
    producer_id,
    sampled_us,
    max(columns(* exclude (device_id, producer_id, sampled_us)))
from tagged
group by all
