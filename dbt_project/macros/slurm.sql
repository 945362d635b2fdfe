{# sacct appends the uid that cancelled. #}
{% macro bare_state(state) -%}
    upper(split_part({{ state }}, ' ', 1))
{%- endmacro %}

{# The state decides, since `sacct --truncate` gives a running job an End. #}
{% macro has_ended(state, ended_at) -%}
    case
        when {{ state }} in ('PENDING', 'RUNNING', 'SUSPENDED', 'CONFIGURING', 'STOPPED') then false
        when {{ state }} in (
            'BOOT_FAIL', 'CANCELLED', 'COMPLETED', 'DEADLINE', 'FAILED', 'NODE_FAIL',
            'OUT_OF_MEMORY', 'PREEMPTED', 'TIMEOUT'
        ) then true
        else {{ ended_at }} is not null
    end
{%- endmacro %}

{# A dump with neither State nor End says neither this nor that it has ended. #}
{% macro is_unfinished() -%}
    (not {{ has_ended('state', 'ended_at') }} and (state is not null or is_end_unknown))
{%- endmacro %}

{# A running job's or step's own row tells exactly when it was seen. #}
{% macro seen_running_at() -%}
    case when not {{ has_ended('state', 'ended_at') }} then
        {{ plus_seconds('started_at', 'elapsed_seconds + coalesce(suspended_seconds, 0)') }}
    end
{%- endmacro %}

{# The least rounded of several sightings' sizes. One number compares faster than a pair. #}
{% macro finest(name) -%}
    arg_min({{ name }}_bytes, ({{ name }}_resolution_bytes::hugeint << 64) + {{ name }}_bytes)
{%- endmacro %}

{# A raw table without the rows that a later pull has again. #}
{% macro without_repeated_pulls(table) -%}
    (
        select sightings.* from {{ source('raw', table) }} as sightings
        left join {{ ref('stg_slurm__last_pulls') }} as last_pulls using (file_id, record_number)
        where
            last_pulls.file_id is not null
            or sightings.file_id not in (
                select file_id from {{ source('raw', 'files') }}
                where is_pulled
            )
    ) as kept
{%- endmacro %}
