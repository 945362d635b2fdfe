-- One row per GPU, producer and instant, and one more where power comes from an energy counter.
select
    * exclude (gpu_utilization_ratio, energy_millijoules),
    coalesce(gpu_utilization_ratio, gr_engine_active_ratio) as load_ratio,
    {{ roofline_inputs() }},
    null::bigint as since_us,
    false as is_reset
from deduplicated
union all by name
-- As a producer of its own, so that it counts only where there is no power reading.
select
    device_id,
    -producer_id as producer_id,
    sampled_us,
    lag(sampled_us) over in_time as since_us,
    {{ was_reset('energy_millijoules') }} as is_reset,
    {{ counter_rate('energy_millijoules', '1e7') }} / 1000 as power_watts
from deduplicated
where energy_millijoules is not null and deduplicated.power_watts is null
{{ in_time() }}
