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

{% macro metric_columns() -%}
    columns('_(?:ratio|bytes|per_second|watts|mhz|celsius|cpus)$')
{%- endmacro %}

{# The columns that match, as arguments. One that is always null stands in if the day has none. #}
{% macro columns_matching(pattern) -%}
    *columns('^(given_nothing|{{ pattern }})$')
{%- endmacro %}

{% macro bin_of(microseconds) -%}
    ({{ microseconds }} // ({{ bin_seconds() }} * 1000000::bigint))::integer
{%- endmacro %}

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

{% macro counter_delta(counter) -%}
    ({{ counter }}::hugeint - lag({{ counter }}) over in_time)
{%- endmacro %}

{% macro seconds_since_last() -%}
    case when sampled_us - lag(sampled_us) over in_time <= {{ longest_gap_seconds() }}000000
        then (sampled_us - lag(sampled_us) over in_time) / 1000000
    end
{%- endmacro %}

{# What it counted since the sample before. #}
{% macro counter_increase(counter, can_wrap='true') -%}
    case
        when {{ counter }} >= lag({{ counter }}) over in_time
            then {{ counter }} - lag({{ counter }}) over in_time
        when {{ counter }} is null then null
        when {{ can_wrap }} and {{ has_wrapped(counter) }} then (
            {{ counter_delta(counter) }}
            + (1::hugeint << if(lag({{ counter }}) over in_time >> 32 = 0, 32, 64))
        )::ubigint
        when {{ counter }} < lag({{ counter }}) over in_time // 2 then {{ counter }}
    end
{%- endmacro %}

{# Per second. Above `most` it is a fault of the counter, and null. #}
{% macro counter_rate(counter, most) -%}
    list_filter(
        [{{ counter_increase(counter) }} / {{ seconds_since_last() }}], lambda rate: rate <= {{ most }}
    )[1]
{%- endmacro %}

{% macro in_time() -%}
    window in_time as (partition by device_id, producer_id order by sampled_us)
{%- endmacro %}
