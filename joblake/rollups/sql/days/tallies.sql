-- One row per job and device, with the sum of each tally. It is stored as `rooflines` for GPUs and
-- as `traffic` for NICs.
select
    held.job_key,
    held.node_name,
    devices.device_name,
    devices.metric_prefix,
    devices.gpu_model,
    devices.is_mig,
    held.attribution,
    held.is_shared,
    getvariable('has_samples') as is_exact,
    summed.* exclude (holding_id)
from (
    select
        holding_id,
        sum(reset_count)::bigint as reset_count,
        sum(columns('^tally_'))::decimal(38, 0)
    from claimed
    group by holding_id
) as summed
inner join held on summed.holding_id = held.holding_id
inner join devices on held.device_id = devices.device_id
