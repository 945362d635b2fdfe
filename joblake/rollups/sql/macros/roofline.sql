{# What the roofline needs of each sample. All of it is in shares of a peak, so that a model's
   peaks can be added or corrected after the samples have gone. #}

{# Each producer keeps these, whichever's load and clock are chosen for the statistics. #}
{% macro roofline_inputs() -%}
    coalesce(gr_engine_active_ratio, gpu_utilization_ratio, {{ columns_matching('sm_active_ratio') }})
        as given_own_load,
    nullif(coalesce({{ columns_matching('sm_clock_mhz') }}), 0) as given_own_clock
{%- endmacro %}

{# Each activity of the active samples, and null for the others. #}
{% macro active_samples() %}
with named as (
    select
        *,
        given_own_load + 0 * coalesce({{ columns_matching('(dram|fp..|tensor.*)_active_ratio') }})
            as given_load,
        given_own_clock as given_clock,
        nullif(given_load >= {{ idle_below() }}, false)::integer as given_one,
        {% for name in ['sm', 'dram', 'fp64', 'fp32', 'fp16'] %}
            coalesce({{ columns_matching(name ~ '_active_ratio') }}) * given_one as given_{{ name }},
        {% endfor %}
        {% for part in tensor_parts() %}
            coalesce({{ columns_matching('tensor_' ~ part ~ '_active_ratio') }}) * given_one
                as given_{{ part }},
        {% endfor %}
        coalesce({{ columns_matching('tensor_active_ratio') }}) * given_one as given_any_tensor
    from slotted
),

with_tensor as (
    select
        *,
        coalesce(given_any_tensor, greatest(given_{{ tensor_parts() | join(', given_') }}))
            as given_tensor
    from named
)

select *, greatest(given_{{ pipes() | join(', given_') }}) as given_busiest from with_tensor
{% endmacro %}

{% macro one_if_known(value) -%}
    if({{ value }} is null, null, 1)
{%- endmacro %}

{# A heatmap's cells are a factor of the square root of two wide and high. #}
{% macro cell_of(value) -%}
    case
        when {{ value }} > 0 then floor(2 * log2({{ value }}))::smallint
        when {{ value }} = 0 then {{ cell_of_zero() }}
    end
{%- endmacro %}
