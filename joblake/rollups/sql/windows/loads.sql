-- One row per job, device and bin with a load. `weight` is how many of the job's GPUs or CPUs the
-- device stands for, since a CPU load can also be of a whole node or of the job's processes.
{% set load = "columns('^(load_ratio|busy_cpus)$')" %}
{% set activity = "columns('^(load_ratio|busy_cpus|gr_engine_active_ratio|sm_active_ratio)$')" %}
with places as (
    select distinct
        job_key,
        node_name,
        cpu_count,
        gpu_numbering,
        has_order_doubt,
        gpu_count >= node_gpu_count as has_every_card,
        cpu_count >= node_cpu_count as has_every_cpu
    from holdings
),

sources as (
    select
        held.*,
        devices.scope,
        devices.device_name,
        devices.is_mig,
        if(devices.scope in ('gpu', 'core'), 1, places.cpu_count) as weight,
        -- Slurm's number need not be the samples', unless a mix-up could change nothing.
        coalesce(case
            -- The twin whose load was passed over may have shown work.
            when devices.twin_bit is not null then false
            when devices.scope = 'gpu' and has_order_doubt then has_every_card
            when held.attribution <> 'slurm_index' then held.attribution <> 'only_job'
            when devices.scope <> 'gpu' then has_every_cpu
            else has_every_card or gpu_numbering is not null or gpu_index = gpu_minor
        end, false) as is_certain
    from held
    inner join devices using (device_id)
    inner join places using (job_key, node_name)
    where devices.scope <> 'node' or held.attribution = 'whole_node'
),

binned as (
    select
        holding_id,
        bin,
        sum(sums.n)::integer as sample_count,
        sum(sums.n * step_us)::bigint as covered_us,
        sum(sums.total::bigint)::bigint / sum(sums.n)::bigint as mean,
        max(high) as high,
        max(last_us) filter (sums is not null) as last_us
    from (
        select
            holding_id,
            bin,
            step_us,
            last_us,
            coalesce(unpack(if(struct_extract({{ load }}, 'n') > 0, {{ load }}, null))) as sums,
            -- Utilization is a glimpse, while DCGM's activity covers the time between samples too.
            greatest(unpack(struct_extract({{ activity }}, 'high'))) as high
        from claimed
    ) as pieces
    group by holding_id, bin
    having count(sums) > 0
)

select
    job_key,
    node_name,
    scope,
    device_name,
    bin,
    weight,
    attribution,
    is_certain,
    covered_us,
    last_us,
    sample_count,
    is_shared or is_mig as is_shared,
    -- Rounding up keeps the least work apart from none.
    least(ceil(mean / if(scope = 'job', nullif(weight, 0), 1)), 1000000)::integer as mean_load,
    least(ceil(high / if(scope = 'job', nullif(weight, 0), 1)), 1000000)::integer as peak_load
from binned
inner join sources using (holding_id)
where weight > 0
