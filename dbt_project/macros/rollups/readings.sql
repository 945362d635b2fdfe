{# From some hours of `sample_rows` to readings: one value of each metric for a device and instant.
   `columns(...)` stands for each metric that the day has, so an absent one costs nothing.

   A column that ends in a unit gets all statistics. A column `given_...` is only an input to
   tallies, and a column `tally_...` is only summed. #}

{% macro reading_keys() -%}
    device_id, producer_id, sampled_us, since_us, is_reset
{%- endmacro %}

{% macro each_metric() -%}
    columns(* exclude ({{ reading_keys() }}))
{%- endmacro %}

{% macro each_with_a_unit() -%}
    columns('_(?:ratio|bytes|per_second|watts|mhz|celsius|cpus)$')
{%- endmacro %}

{# The columns that match, as arguments. One that is always null stands in if the day has none. #}
{% macro those_present(pattern) -%}
    *columns('^(given_nothing|{{ pattern }})$')
{%- endmacro %}

{% macro bin_of(microseconds) -%}
    ({{ microseconds }} // ({{ bin_seconds() }} * 1000000::bigint))::integer
{%- endmacro %}

{% macro rollup_tagged() %}
select
    series.device_id,
    series.producer_id,
    epoch_us(sample_rows.sampled_at) as sampled_us,
    null::bigint as given_nothing,
    sample_rows.* exclude (sampled_at, {{ identity_columns() }})
from sample_rows
inner join (select series_hash, device_id, producer_id from series) as series
    on hash({{ identity_columns() }}) = series.series_hash
where
    sample_rows.sampled_at
    >= make_timestamptz((getvariable('chunk_start') - {{ longest_gap_seconds() }}) * 1000000)
    and sample_rows.sampled_at < make_timestamptz(getvariable('chunk_end') * 1000000)
{% endmacro %}

{# Any row means that `merged` may differ from `tagged`. A bit for each second is several times
   faster than counting distinct times. #}
{% macro rollup_repeats() %}
select 1 from tagged
group by device_id, producer_id, sampled_us // 60000000
having count(*) > bit_count(bit_or(1::bigint << (sampled_us // 1000000 % 60)))
limit 1
{% endmacro %}

{# Overlapping files repeat a sample, and some producers give each metric a row of its own. #}
{% macro rollup_merged() %}
select device_id, producer_id, sampled_us, max(columns(* exclude (device_id, producer_id, sampled_us)))
from tagged
group by all
{% endmacro %}

{# Any row means that `aligned` may differ from `merged`. #}
{% macro rollup_staggered() %}
select 1 from tagged
group by device_id, producer_id, sampled_us // 1000000
having min(sampled_us) < max(sampled_us)
limit 1
{% endmacro %}

{# As `merged`, for a producer that reads a device's metrics one after another within a second. #}
{% macro rollup_aligned() %}
{% set metric = 'columns(* exclude (device_id, producer_id, sampled_us))' %}
select device_id, producer_id, sampled_us, max({{ metric }})
from (
    select
        * exclude (sampled_us),
        if(greatest(unpack(count({{ metric }}) over own)) > 1, sampled_us, min(sampled_us) over own)
            as sampled_us
    from ({{ rollup_merged() }}) as instants
    window own as (partition by device_id, producer_id, instants.sampled_us // 1000000)
) as moved
group by all
{% endmacro %}

{# Whether the counter fell because it began again at zero. One that fell only a little is faulty. #}
{% macro was_reset(counter) -%}
    ({{ counter }} < lag({{ counter }}) over in_time // 2 and not {{ has_wrapped(counter) }})
{%- endmacro %}

{# From the top quarter of 32 or 64 bits to the bottom quarter. #}
{% macro has_wrapped(counter) -%}
    (
        (lag({{ counter }}) over in_time >> 30 = 3 and {{ counter }} >> 30 = 0)
        or (lag({{ counter }}) over in_time >> 62 = 3 and {{ counter }} >> 62 = 0)
    )
{%- endmacro %}

{% macro rise_of(counter) -%}
    ({{ counter }}::hugeint - lag({{ counter }}) over in_time)
{%- endmacro %}

{% macro seconds_since_last() -%}
    case when sampled_us - lag(sampled_us) over in_time <= {{ longest_gap_seconds() }}000000
        then (sampled_us - lag(sampled_us) over in_time) / 1000000
    end
{%- endmacro %}

{# What it counted since the sample before. #}
{% macro counted_by(counter, can_wrap='true') -%}
    case
        when {{ counter }} >= lag({{ counter }}) over in_time
            then {{ counter }} - lag({{ counter }}) over in_time
        when {{ counter }} is null then null
        when {{ can_wrap }} and {{ has_wrapped(counter) }} then (
            {{ rise_of(counter) }}
            + (1::hugeint << if(lag({{ counter }}) over in_time >> 32 = 0, 32, 64))
        )::ubigint
        when {{ counter }} < lag({{ counter }}) over in_time // 2 then {{ counter }}
    end
{%- endmacro %}

{# Per second. Above `most` it is a fault of the counter, and null. #}
{% macro rate_of(counter, most) -%}
    list_filter(
        [{{ counted_by(counter) }} / {{ seconds_since_last() }}], lambda rate: rate <= {{ most }}
    )[1]
{%- endmacro %}

{% macro in_time() -%}
    window in_time as (partition by device_id, producer_id order by sampled_us)
{%- endmacro %}

{% macro rollup_gpu_samples() %}
select
    * exclude (gpu_utilization_ratio, energy_millijoules),
    coalesce(gpu_utilization_ratio, gr_engine_active_ratio) as load_ratio,
    {{ roofline_inputs() }},
    null::bigint as since_us,
    false as is_reset
from merged
union all by name
-- As a producer of its own, so that it counts only where there is no power reading.
select
    device_id,
    -producer_id as producer_id,
    sampled_us,
    lag(sampled_us) over in_time as since_us,
    {{ was_reset('energy_millijoules') }} as is_reset,
    {{ rate_of('energy_millijoules', '1e7') }} / 1000 as power_watts
from merged
where energy_millijoules is not null and merged.power_watts is null
{{ in_time() }}
{% endmacro %}

{% macro rollup_cpu_samples() %}
with summed as (
    select
        *,
        user_milliseconds::hugeint + coalesce(nice_milliseconds, 0) as user_time,
        system_milliseconds::hugeint + coalesce(irq_milliseconds, 0)
        + coalesce(softirq_milliseconds, 0) as system_time,
        -- Waiting can go down on its own, but not together with idling.
        idle_milliseconds::hugeint + coalesce(iowait_milliseconds, 0)
        + coalesce(steal_milliseconds, 0) as other_time
    from merged
),

rises as (
    select
        *,
        lag(sampled_us) over in_time as last_us,
        {{ rise_of('user_time') }} as user_rise,
        {{ rise_of('system_time') }} as system_rise,
        {{ rise_of('other_time') }} as other_rise,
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
{% endmacro %}

{% macro rollup_memory_samples() %}
select
    device_id,
    producer_id,
    sampled_us,
    null::bigint as since_us,
    false as is_reset,
    null::double as load_ratio,
    list_filter([
        memory_total_bytes - memory_available_bytes,
        merged.memory_used_bytes,
        memory_total_bytes - memory_free_bytes - memory_buffer_bytes - memory_cache_bytes
    ], lambda used: used between 0 and coalesce(memory_total_bytes, used))[1] as memory_used_bytes
from merged
{% endmacro %}

{% macro rollup_storage_samples() %}
{% set first, second = 'read_bytes', 'written_bytes' %}
select
    device_id,
    producer_id,
    sampled_us,
    if({{ first }} is null and {{ second }} is null, null, lag(sampled_us) over in_time) as since_us,
    {{ was_reset(first) }} or {{ was_reset(second) }} as is_reset,
    null::double as load_ratio,
    {% for counter in (first, second) %}
        coalesce(merged.{{ counter }}_per_second, {{ rate_of(counter, '1e13') }})
            as {{ counter }}_per_second,
    {% endfor %}
from merged
{{ in_time() }}
{% endmacro %}

{% macro rollup_job_samples() %}
select
    device_id,
    producer_id,
    sampled_us,
    null::bigint as since_us,
    {{ rise_of('cpu_milliseconds') }} < 0 as is_reset,
    null::double as load_ratio,
    if(is_reset, null, {{ rate_of('cpu_milliseconds', '1e8') }} / 1000) as busy_cpus,
    process_memory_bytes,
    accounted_memory_bytes
from merged
{{ in_time() }}
{% endmacro %}

{% macro rollup_scaled() %}
select
    {{ reading_keys() }},
    try_cast({{ each_metric() }}::double * {{ scale_of('alias(' ~ each_metric() ~ ')') }} as bigint)
from converted
where sampled_us >= getvariable('chunk_start') * 1000000
{% endmacro %}

{# Any row means that `chosen` may differ from `scaled`. #}
{% macro rollup_rivals() %}
select 1 from scaled
group by device_id
having min(producer_id) <> max(producer_id)
limit 1
{% endmacro %}

{# In each five minutes a device's metric comes from one producer: that with the most values.
   An engine activity of zero may be stuck, so the load that it stands in for comes last. #}
{% macro rollup_chosen() %}
{% set metric = 'columns(* exclude (is_silent, ' ~ reading_keys() ~ '))' %}
{% set own = 'over (partition by device_id, ' ~ bin_of('sampled_us') ~ ', producer_id)' %}
{% set loads = "columns('^(load|gr_engine_active)_ratio$')" %}
with marked as (
    select
        *,
        max(load_ratio) {{ own }} = 0
        and max(coalesce(unpack(if(alias({{ loads }}) = 'load_ratio', null, {{ loads }})))) {{ own }} = 0
            as is_silent
    from scaled
),

weighed as (
    select
        {{ reading_keys() }},
        struct_pack(
            value := {{ metric }},
            weight := producer_id + if(
                is_silent and alias({{ metric }}) = 'load_ratio', 500, 1000 * count({{ metric }}) {{ own }}
            )
        )
    from marked
)

select
    {{ reading_keys() }},
    case
        when alias({{ each_metric() }}) like 'given_own%' or {{ each_metric() }}['weight'] = max({{ each_metric() }}['weight']) over (
            partition by device_id, {{ bin_of('sampled_us') }}
        ) then {{ each_metric() }}['value']
    end
from weighed
{% endmacro %}
