{# A query with one row per `node_list` of the relation and `node_name` in it.
   `r[1-2]n[01-02],login` has five. The plugin in profiles.yml supplies the function. #}
{% macro nodes_of_lists(relation) -%}
    select
        node_list,
        unnest(expand_host_list(node_list)) as node_name
    from (select distinct node_list from {{ relation }}) as lists
{%- endmacro %}
