{% macro map_of(key, value, condition='true') -%}
    map_from_entries(list_sort(list(({{ key }}, {{ value }})) filter ({{ condition }})))
{%- endmacro %}
