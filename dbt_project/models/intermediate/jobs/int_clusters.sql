-- One row per cluster, with what any one of its jobs shows about all of them.
select
    cluster,
    -- Where Slurm cannot read the driver, the gauge is zero for every job.
    bool_or(has_gauge_reading) is true as does_gauge_work,
    bool_or(mig_slice_count > 0 or shard_count > 0) is true as has_smaller_gpus,
    -- Slurm leaves out a count of zero, but old releases have no billing at all.
    count(billing_count) > 0 as has_billing
from {{ ref('int_jobs') }}
group by cluster
