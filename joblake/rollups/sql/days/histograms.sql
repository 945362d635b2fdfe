-- One row per job, device, metric and part of the day. The parts add up to the histogram.
select
    claims.job_key,
    claims.node_name,
    devices.device_name,
    {{ metric_name('classes.name') }} as metric,
    classes.classes,
    classes.counts
from classes
inner join claims
    on classes.slot_id = claims.slot_id and coalesce(classes.since_us >= claims.earliest_us, true)
inner join devices on claims.device_id = devices.device_id
left join distrusted on classes.slot_id = distrusted.slot_id
where not {{ is_distrusted('classes.name') }}
