-- One row per slot with readings of a GPU that cannot be true beside its others. They are judged on
-- `measured`, the stored segments, so this costs nothing for each sample and also holds once the
-- samples are gone.
-- The linter takes a struct's fields for tables.
-- noqa: disable=RF01
{% set activity = "struct_extract(columns('^(load|.*_active)_ratio$'), 'n')" %}
with stretches as (
    select
        slot_id,
        device_id,
        bin,
        sum(row_count) as row_count,
        max(load_ratio.high) as load_high,
        sum(load_ratio.total::bigint) / nullif(sum(load_ratio.n), 0) as load_mean,
        max(power_watts.high) as power_high,
        sum(power_watts.total::bigint) / nullif(sum(power_watts.n), 0) as power_mean,
        max(gr_engine_active_ratio.high) as engine_high,
        max(least({{ highs_of('gr_engine|sm') }})) as core_high,
        max(least({{ highs_of('gr_engine|dram') }})) as memory_high,
        coalesce(core_high, memory_high) as activity_high
    from measured
    -- The whole slot too, since five minutes of a slow producer prove nothing.
    group by slot_id, device_id, rollup (bin)
),

contradicted as (
    select
        slot_id,
        bool_or(device_name = {{ mixed_name() }}) as is_mixed,
        -- A GPU can keep its clocks up after work, so power cannot disprove a counter that moved.
        {{ is_frequent('load_high = 0 and is_working') }} and max(load_high) = 0 as is_load_stuck,
        -- Small kernels can leave all but the engine's activity rounded to zero.
        {{ is_frequent(
            '(engine_high = 0 and load_mean >= 50000 or activity_high = 0 and load_mean >= 500000)'
        ) }} or {{ is_frequent('activity_high = 0 and is_working') }} and max(activity_high) = 0
            as is_profile_stuck,
        {{ is_frequent('bin is null and power_high = 0') }} as is_power_stuck
    from (
        -- A slice repeats the power of its whole card.
        select
            *,
            power_mean >= {{ busy_power() }} and not is_mig as is_working
        from stretches
        inner join devices using (device_id)
    ) as powered
    group by slot_id
),

slices as (
    select device_id from devices
    where is_mig
),

-- A slice's activity overshoots when it is busy, and is blank if it did so too far. Older lakes
-- blanked all above 1. What is left would give too low a mean.
blanked as (
    select
        slot_id,
        bool_or(lacks_load) as lacks_load,
        bool_or(lacks_activity) as lacks_activity
    from (
        select
            slot_id,
            sum(load_ratio.n) between 1 and sum(row_count) * 0.95 - 2 as lacks_load,
            greatest(unpack(sum({{ activity }}) between 1 and sum(row_count) * 0.95 - 2))
                as lacks_activity
        from measured
        semi join slices using (device_id)
        group by slot_id, producer_id
    ) as by_producer
    group by slot_id
)

select
    slot_id,
    is_mixed,
    is_load_stuck or coalesce(lacks_load, false) as is_load_wrong,
    is_profile_stuck or coalesce(lacks_activity, false) as is_profile_wrong,
    is_power_stuck as is_power_wrong,
    case
        when is_mixed then 'mixed_gpus'
        when is_profile_stuck then 'profiling_stuck'
        when lacks_activity then 'blank_activity'
        when is_load_stuck then 'utilization_stuck'
        when is_power_stuck then 'power_stuck'
    end as reason
from contradicted
left join blanked using (slot_id)
where reason is not null
