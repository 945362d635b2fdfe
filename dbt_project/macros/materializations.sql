{# dbt's own materializations build a model under another name and swap it in, with half a dozen
   statements. Nobody reads the build's file meanwhile, so these take one, and a run is faster. #}
{% macro cleared_relation(kind) %}
    {% set existing = load_cached_relation(this) %}
    {% if existing is not none %}{% do adapter.drop_relation(existing) %}{% endif %}
    {{ return(this.incorporate(type=kind)) }}
{% endmacro %}

{# dbt's own check plans the model's query a second time, and compares each column with every other
   in Jinja. This one looks at what was made. #}
{% macro contract_check(relation) -%}
    select error(concat(
        'The contract of {{ relation.identifier }} has ', column_name, ' as ',
        coalesce(promised.column_type, 'absent'), ', and the model as ', made.column_type
    ))
    from (describe {{ relation }}) as made
    left join (describe select
        {% for name, column in model.columns.items() %}null::{{ column['data_type'] }} as "{{ name }}",{% endfor %}
    ) as promised using (column_name)
    where made.column_type is distinct from promised.column_type
{%- endmacro %}

{% macro creation_of(relation) -%}
    {%- if model.language == 'python' -%}
        {{ create_table_as(false, relation, compiled_code, 'python') }}
    {%- elif config.get('contract').enforced -%}
        {% set names = '"' ~ model.columns | join('", "') ~ '"' %}
        create {{ relation.type }} {{ relation }} as
        select {{ names }}, * exclude ({{ names }}) from ({{ compiled_code }}
        );
        {{ contract_check(relation) }}
    {%- else -%}
        create {{ relation.type }} {{ relation }} as {{ compiled_code }}
    {%- endif %}
{%- endmacro %}

{% materialization table, adapter='duckdb', supported_languages=['sql', 'python'] %}
    {% set relation = cleared_relation('table') %}
    {% set slices, reset = slices_of(compiled_code) %}
    {% call statement('main', language=model.language, auto_begin=false) -%}
        {% if slices %}{{ slices[0] }};{% endif -%}
        {{ creation_of(relation) }}
        {%- for slice in slices[1:] %};
            {{ slice }};
            insert into {{ relation }} by name from ({{ compiled_code }}
            )
        {%- endfor %}
        {%- if slices %}; {{ reset }}{% endif %}
    {%- endcall %}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {% set relation = cleared_relation('view') %}
    {% call statement('main', auto_begin=false) -%}{{ creation_of(relation) }}{%- endcall %}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}
