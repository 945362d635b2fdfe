-- One row per core or node, producer and instant, with its counters as shares of the time.
with summed as (
    select
        *,
        user_milliseconds::hugeint + coalesce(nice_milliseconds, 0) as user_time,
        system_milliseconds::hugeint + coalesce(irq_milliseconds, 0)
        + coalesce(softirq_milliseconds, 0) as system_time,
        -- Waiting can go down on its own, but not together with idling.
        idle_milliseconds::hugeint + coalesce(iowait_milliseconds, 0)
        + coalesce(steal_milliseconds, 0) as other_time
    from deduplicated
),

rises as (
    select
        *,
        lag(sampled_us) over in_time as last_us,
        {{ counter_delta('user_time') }} as user_rise,
        {{ counter_delta('system_time') }} as system_rise,
        {{ counter_delta('other_time') }} as other_rise,
        {{ seconds_since_last() }} as gap_seconds
    from summed
    {{ in_time() }}
),

shares as (
    select
        *,
        -- No node has 100,000 CPUs.
        case
            when
                least(user_rise, system_rise, other_rise) >= 0
                and user_rise + system_rise + other_rise <= 1e8 * gap_seconds
                then nullif(user_rise + system_rise + other_rise, 0)
        end as whole
    from rises
)

select
    device_id,
    producer_id,
    sampled_us,
    if(shares.cpu_user_ratio is null, last_us, null) as since_us,
    user_rise < 0 as is_reset,
    coalesce(shares.cpu_user_ratio, user_rise / whole) as cpu_user_ratio,
    coalesce(shares.cpu_system_ratio, system_rise / whole) as cpu_system_ratio,
    case
        when shares.cpu_user_ratio + shares.cpu_system_ratio is null
            then (user_rise + system_rise) / whole
        -- Two rounded shares can add up to a little more than all.
        when shares.cpu_user_ratio + shares.cpu_system_ratio <= 1.1
            then least(shares.cpu_user_ratio + shares.cpu_system_ratio, 1)
    end as load_ratio
from shares
