{# Readings of a GPU that cannot be true beside its others. They are judged on `measured`, the
   stored segments, so this costs nothing for each sample and also holds once the samples are gone. #}

{# Scaled. No idle GPU draws this much, though the newest idle above the others' limit. A GPU of
   no known model may be one of those. #}
{% macro busy_power() -%}
    -- A name without a number, such as "AMD Radeon Graphics", gives no model.
    if(regexp_matches(coalesce(gpu_model, ''), '(?i)b[1-3]00|mi[23]\d\d|^\D*$'), 400, 200) * 1000000
{%- endmacro %}

{% macro highs_of(counters) -%}
    unpack(struct_extract(columns('^({{ counters }})_active_ratio$'), 'high'))
{%- endmacro %}

{# Whether the rows that hold for a test have three samples each, and a tenth of the slot's. #}
{% macro often(test) -%}
    coalesce(sum(row_count) filter (row_count >= 3 and {{ test }}) >= 0.1 * max(row_count), false)
{%- endmacro %}

{# One row per slot with such readings. #}
{% macro rollup_distrusted() %}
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
        -- A GPU can keep its clocks up after its work, so power proves nothing against a counter that moved.
        {{ often('load_high = 0 and is_working') }} and max(load_high) = 0 as is_load_stuck,
        -- Small kernels can leave all but the engine's activity rounded to zero.
        {{ often(
            '(engine_high = 0 and load_mean >= 50000 or activity_high = 0 and load_mean >= 500000)'
        ) }} or {{ often('activity_high = 0 and is_working') }} and max(activity_high) = 0
            as is_profile_stuck,
        {{ often('bin is null and power_high = 0') }} as is_power_stuck
    from (
        -- A slice repeats the power of its whole card.
        select *, power_mean >= {{ busy_power() }} and not is_mig as is_working
        from stretches
        inner join devices using (device_id)
    ) as powered
    group by slot_id
),

-- A slice's activity overshoots when it is busy, and is blank if it did so too far. Older lakes
-- blanked all above 1. What is left would give too low a mean.
blanked as (
    select slot_id, bool_or(lacks_load) as lacks_load, bool_or(lacks_activity) as lacks_activity
    from (
        select
            slot_id,
            sum(load_ratio.n) between 1 and sum(row_count) * 0.95 - 2 as lacks_load,
            greatest(unpack(sum({{ activity }}) between 1 and sum(row_count) * 0.95 - 2))
                as lacks_activity
        from measured
        semi join (select device_id from devices where is_mig) as slices using (device_id)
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
{% endmacro %}

{# The columns of `distrusted`, for the other tables of samples. #}
{% macro rollup_none_distrusted() %}
select
    0 as slot_id, false as is_mixed, false as is_load_wrong, false as is_profile_wrong,
    false as is_power_wrong, '' as reason
limit 0
{% endmacro %}

{# Of a column of segments, by its name, beside a row of `distrusted` or none. #}
{% macro is_distrusted(name) -%}
    coalesce(distrusted.is_mixed or case
        when {{ name }} in ('load_ratio', 'idle_count') then distrusted.is_load_wrong
        when regexp_matches({{ name }}, '^tally_|_(active|occupancy)_ratio$')
            then distrusted.is_profile_wrong
        when {{ name }} = 'power_watts' then distrusted.is_power_wrong
    end, false)
{%- endmacro %}

{% macro rollup_trusted() %}
{% set keys = 'device_id, producer_id, bin, since_us, row_count, first_us, last_us, reset_count' %}
{% set sums = 'columns(measured.* exclude (slot_id, ' ~ keys ~ '))' %}
select
    measured.slot_id,
    {{ keys }},
    case when not {{ is_distrusted('alias(' ~ sums ~ ')') }} then {{ sums }} end
from measured
left join distrusted on measured.slot_id = distrusted.slot_id
{% endmacro %}

{# One row per distrusted slot and job that it counts for, if any. #}
{% macro rollup_warnings() %}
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
inner join (
    select slot_id, device_id, min(first_us) as first_us, sum(row_count)::bigint as row_count
    from measured
    semi join distrusted using (slot_id)
    group by slot_id, device_id
) as counted using (slot_id)
inner join devices on counted.device_id = devices.device_id
left join claims using (slot_id)
{% endmacro %}

{# A query for the attempts with samples of utilization or activity that were left out. #}
{% macro jobs_with_distrusted_load() -%}
    select warnings.job_key from {{ rolled('warnings') }} as warnings
    where warnings.reason <> 'power_stuck'
{%- endmacro %}
