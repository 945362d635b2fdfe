{# DuckDB cannot move to disk the text and lists that an aggregate holds. So a table that uses one of
   these conditions is built a slice at a time. Rows that belong together must have one key.

   Slices are ranges, since rows arrive and are written roughly in the order of their jobs' ids.
   A scan then passes over most of a table, where a hash would have it decode all of it each time.
   That needs the condition on each large input. #}
{% macro in_id_range(job_id='job_id') -%}
    {{ in_range(job_id, 'first_id', 'last_id', ref('int_id_ranges_cut')) }}
{%- endmacro %}

{# True of the range's ids and of their attempts' raw ids, and maybe of others. #}
{% macro near_id_range(job_id) -%}
    {{ in_range(job_id, 'lowest_id', 'highest_id', ref('int_id_ranges_cut')) }}
{%- endmacro %}

{# For what follows the rollups. It weighs each attempt's devices too. #}
{% macro in_key_range(job_key='job_key') -%}
    {{ in_range(job_key, 'first_key', 'last_key', ref('int_key_ranges_cut')) }}
{%- endmacro %}

{# For the right side of a left join, to which DuckDB does not carry the left side's condition. #}
{% macro key_range_of(model) -%}
    (select * from {{ ref(model) }} where {{ in_key_range() }})
{%- endmacro %}

{% macro in_range(value, first, last, ranges) -%}
    (
        /* by {{ ranges }} */ getvariable('{{ first }}') is null
        or {{ value }} between getvariable('{{ first }}')::varchar and getvariable('{{ last }}')::varchar
    )
{%- endmacro %}

{# The statements that choose each slice of a model, and one that undoes them. None if it is built whole. #}
{% macro slices_of(code) %}
    {% if "getvariable('first_id')" in code %}
        {% set ranges, ends = ref('int_id_ranges_cut'), ['first_id', 'last_id', 'lowest_id', 'highest_id'] %}
    {% elif "getvariable('first_key')" in code %}
        {% set ranges, ends = ref('int_key_ranges_cut'), ['first_key', 'last_key'] %}
    {% else %}
        {{ return(([], none)) }}
    {% endif %}
    {% set choices = [] %}
    {% for slice in range(the_number('select count(*) from ' ~ ranges)) %}
        {% set choice %}
            {% for end in ends %}{{ ';' if not loop.first }}
                set variable {{ end }} = (select {{ end }} from {{ ranges }} where slice = {{ slice }})
            {% endfor %}
        {% endset %}
        {% do choices.append(choice) %}
    {% endfor %}
    {{ return((choices if choices | length > 1 else [], 'reset variable ' ~ ends | join('; reset variable '))) }}
{% endmacro %}

{% macro the_number(query) %}
    {% call statement('number', fetch_result=true, auto_begin=false) %}{{ query }}{% endcall %}
    {{ return(load_result('number').data[0][0] | int) }}
{% endmacro %}
