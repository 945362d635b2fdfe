-- One row per distrusted slot and job that it counts for, if any.
with counted as (
    select
        slot_id,
        device_id,
        min(first_us) as first_us,
        sum(row_count)::bigint as row_count
    from measured
    semi join distrusted using (slot_id)
    group by slot_id, device_id
)

select
    devices.cluster,
    devices.host,
    claims.job_key,
    claims.node_name,
    devices.device_name,
    devices.gpu_model,
    devices.is_mig,
    claims.attribution,
    claims.is_shared,
    distrusted.reason,
    distrusted.is_profile_wrong,
    counted.first_us,
    -- A shared slot's samples count once.
    if(row_number() over (partition by slot_id order by claims.job_key) = 1, counted.row_count, 0)
        as sample_count
from distrusted
inner join counted using (slot_id)
inner join devices on counted.device_id = devices.device_id
left join claims using (slot_id)
