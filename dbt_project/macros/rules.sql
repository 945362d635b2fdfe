{# A map with `expression` of each `value` of another. #}
{% macro with_values(map, expression) -%}
    map(map_keys({{ map }}), list_transform(map_values({{ map }}), lambda value: {{ expression }}))
{%- endmacro %}

{% macro rounded_up(value, step) -%}
    (ceil(({{ value }}) / {{ step }}) * {{ step }})::bigint
{%- endmacro %}

{# What the rules in rules.yaml make of every attempt. joblake.rules compiles them into these
   macros, so that a change of rule needs no new parse. #}
{% macro ruled(name) -%}
    {{ source('settings', name ~ '_of') }}('{{ ref('int_job_facts') }}')
{%- endmacro %}
