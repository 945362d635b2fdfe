{# Of one of the resources gpu, cpu and billing: the column that is named after it. #}
{% macro of_resource(resource, prefix, suffix) -%}
    case {{ resource }}
        {% for name in ['gpu', 'cpu', 'billing'] %}
            when '{{ name }}' then {{ prefix }}{{ name }}{{ suffix }}
        {% endfor %}
    end
{%- endmacro %}

{# A missing date leaves the period open on that side. #}
{% macro covers(allocation, day) -%}
    (
        coalesce({{ allocation }}.start_date <= {{ day }}, true)
        and coalesce({{ allocation }}.end_date >= {{ day }}, true)
    )
{%- endmacro %}

{# A scalar, so that the calendar is set up once and not for each row. #}
{% macro in_lake_zone(instant) -%}
    timezone((select timezone from {{ source('settings', 'lake') }}), {{ instant }})
{%- endmacro %}

{# Null if the list lacks it, or was cut in the middle of it. #}
{% macro tres_count(list, name) -%}
    try_cast(regexp_extract({{ list }}, '(?:^|,){{ name }}=(\d+)(?:,|$)', 1) as bigint)
{%- endmacro %}

{# In how many of those columns two rows differ. #}
{% macro differing_count(one, other, names) -%}
    (
        {% for name in names %}
            ({{ one }}.{{ name }} is distinct from {{ other }}.{{ name }})::integer
            {{ '+' if not loop.last }}
        {% endfor %}
    )
{%- endmacro %}
