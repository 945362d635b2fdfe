{# DuckDB cannot move to disk the text and lists that an aggregate holds. So a table that uses one of
   these two conditions is built a slice at a time. Rows that belong together must have one key. #}
{% macro in_slice(key) -%}
    (
        getvariable('slice') is null
        or hash({{ key }}) % list_last(getvariable('slice')::ubigint[])
        = list_first(getvariable('slice')::ubigint[])
    )
{%- endmacro %}

{# For what follows the rollups. It weighs each attempt's devices too, and since a day's jobs have
   neighbouring keys, a slice passes over most of the rollups' files. #}
{% macro in_key_range(job_key='job_key') -%}
    (
        /* by {{ ref('int_key_ranges_cut') }} */ getvariable('first_key') is null
        or {{ job_key }} between getvariable('first_key')::varchar and getvariable('last_key')::varchar
    )
{%- endmacro %}

{# The statements that choose each slice of a model, or none if it is built whole. #}
{% macro slices_of(code) %}
    {% set choices = [] %}
    {% if "getvariable('slice')" in code %}
        {% set count = the_number('select slice_count from settings.lake') %}
        {% for slice in range(count) %}
            {% do choices.append('set variable slice = ' ~ [slice, count]) %}
        {% endfor %}
    {% elif "getvariable('first_key')" in code %}
        {% set ranges = ref('int_key_ranges_cut') %}
        {% for slice in range(the_number('select count(*) from ' ~ ranges)) %}
            {% set choice %}
                {% for end in ['first_key', 'last_key'] %}{{ ';' if not loop.first }}
                    set variable {{ end }} = (select {{ end }} from {{ ranges }} where slice = {{ slice }})
                {% endfor %}
            {% endset %}
            {% do choices.append(choice) %}
        {% endfor %}
    {% endif %}
    {{ return(choices if choices | length > 1 else []) }}
{% endmacro %}

{% macro the_number(query) %}
    {% call statement('number', fetch_result=true, auto_begin=false) %}{{ query }}{% endcall %}
    {{ return(load_result('number').data[0][0] | int) }}
{% endmacro %}
