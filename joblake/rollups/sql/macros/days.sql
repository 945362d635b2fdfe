{# What is kept of one table's day for each job and host, from its `segments` and `claims`. #}

{% macro metric_name(column) -%}
    devices.metric_prefix || case
        when {{ column }} <> 'load_ratio' then {{ column }}
        when devices.scope = 'gpu' then 'gpu_utilization_ratio'
        else 'cpu_busy_ratio'
    end
{%- endmacro %}

{% macro hour_of(bin) -%}
    {{ bin }} * {{ bin_seconds() }}::bigint // 3600
{%- endmacro %}

{% macro join_steps() -%}
    inner join steps
        on
            segments.device_id = steps.device_id
            and segments.producer_id = steps.producer_id
            and {{ hour_of('segments.bin') }} = steps.hour
{%- endmacro %}

{# How long each of a segment's samples stands for. A burst stands only for its own time. #}
{% macro sample_us() -%}
    least(step_us, (last_us - first_us + step_us * 3 // 2) // row_count)
{%- endmacro %}
