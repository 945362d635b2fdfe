-- One row per job and cell. Samples of no job, or of several, have a null key.
select
    claims.job_key,
    if(claims.job_key is null, devices.cluster, null) as cluster,
    if(claims.job_key is null, getvariable('day_start'), null) as day_start,
    devices.gpu_model,
    devices.is_mig,
    cells.* exclude (slot_id, sample_count),
    sum(cells.sample_count)::bigint as sample_count
from cells
inner join slots on cells.slot_id = slots.slot_id
inner join devices on slots.device_id = devices.device_id
left join claims on cells.slot_id = claims.slot_id and not claims.is_shared
where
    cells.slot_id not in (
        select slot_id from distrusted
        where is_mixed or is_profile_wrong
    )
group by all
