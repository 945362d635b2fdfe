{# A model is built by blocks if it reads the scope, which joblake sets to the blocks that are stale.
   Its rows for a block must not depend on which other blocks are in the scope. #}

{# A requeue, an array's tasks and an id that has wrapped around share the id's leading number.
   The size is a round number, so that keys which differ only in the id's last digits share a block. #}
{% macro block_of(number) -%}
    coalesce(({{ number }}) // 4000 % 65536, 0)::integer
{%- endmacro %}

{% macro block_of_text(job_id) -%}
    {{ block_of(
        'coalesce(' ~ plain_number(job_id) ~ ', try_cast(regexp_extract(' ~ job_id ~ ", '^\\d+') as bigint))"
    ) }}
{%- endmacro %}

{# Null for a task's id. A cast alone would read 1_4 as 14. #}
{% macro plain_number(job_id) -%}
    try_cast(case when not contains({{ job_id }}, '_') then {{ job_id }} end as bigint)
{%- endmacro %}

{% macro in_scope(id_block='id_block') -%}
    {{ id_block }} in (select scope.id_block from {{ source('scope', 'blocks') }} as scope)
{%- endmacro %}

{# The scope's rows of a table that holds all blocks. #}
{% macro scoped(model) -%}
    (select * from {{ ref(model) }} where {{ in_scope() }})
{%- endmacro %}

{# The rows of files that have a record in the scope. DuckDB then opens no other file. #}
{% macro of_scoped_files(model) -%}
    (select * from {{ ref(model) }} where file_id in (select file_id from {{ scoped('int_file_blocks') }}))
{%- endmacro %}

{# The scope's rows of a staged table, with those that a raw id brings in from another block. #}
{% macro scoped_records(model) -%}
    select
        records.* replace (coalesce(moved.id_block, records.id_block) as id_block),
        moved.job_id as resolved_job_id,
        coalesce(moved.is_raw_id_inferred, false) as is_raw_id_inferred
    from {{ of_scoped_files(model) }} as records
    left join {{ ref('int_records_moved') }} as moved using (file_id, record_number)
    where {{ in_scope('coalesce(moved.id_block, records.id_block)') }}
{%- endmacro %}

{# For a row of `records` joined to int_raw_ids_shared as `shared`: how badly that attempt fits it. #}
{% macro raw_id_misfit() -%}
    (
        coalesce(lower(shared.cluster) not in (lower(records.cluster), 'default'), false),
        coalesce(shared.user_name <> records.user_name, false),
        {{ seconds_outside('shared', 'records.seen_at') }},
        -epoch_us(shared.started_at),
        shared.id_block
    )
{%- endmacro %}

{# The scope's rows of a rollup. #}
{% macro scoped_rollup(name) -%}
    (
        select * exclude (filename) from {{ source('rollups', name) }}
        where
            filename in (
                select filename from {{ source('rollups', 'block_files') }}
                where rollup_name = '{{ name }}' and {{ in_scope() }}
            )
            and job_key in (select job_key from {{ scoped('int_jobs') }})
    )
{%- endmacro %}

{# The incremental strategy. dbt's delete+insert would keep the rows of a job that has gone, so this
   one deletes by the scope. A run's block can change, so it is replaced by its own key. #}
{% macro get_incremental_replace_scope_sql(args) %}
    {% set key, new_rows = args['unique_key'], args['temp_relation'] %}
    delete from {{ args['target_relation'] }}
    {% if key == 'run_key' %}
        where run_key in (select run_key from {{ new_rows }})
            or run_key not in (select run_key from {{ relation_of('int_xalt_runs_routed') }});
    {% else %}
        {% set scope = {'file_id': 'files', 'id_block': 'blocks', 'job_key': 'old_jobs'}[key] %}
        where {{ key }} in (select {{ key }} from build.scope.{{ scope }});
    {% endif %}
    insert into {{ args['target_relation'] }} by name select * from {{ new_rows }}
{% endmacro %}

{# For statements around a model, which are no part of the lineage. #}
{% macro relation_of(model) -%}
    {{ graph.nodes['model.joblake.' ~ model].relation_name }}
{%- endmacro %}

{# What a test reads. Of an incremental mart, that is what this build wrote. #}
{% macro new_rows_of(relation) -%}
    {% set node = graph.nodes['model.joblake.' ~ relation.identifier] if execute else none %}
    {%- if node and node.config.unique_key == 'job_key' -%}
        (
            select * from {{ relation }} where (select is_whole from build.scope.part)
            union all
            select * from {{ relation }} where job_key in (
                select job_key from {{ relation_of('int_jobs') }}
                where id_block in (
                    select id_block from build.scope.blocks, build.scope.part where not is_whole
                )
            )
        )
    {%- else -%}
        {{ relation }}
    {%- endif %}
{%- endmacro %}
