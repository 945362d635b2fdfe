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
    case when not has_ended and state is distinct from 'PENDING' then
        {{ plus_seconds('started_at', 'elapsed_seconds + coalesce(suspended_seconds, 0)') }}
    end
{%- endmacro %}

{# The least rounded of several sightings' sizes. One number compares faster than a pair.
   A size that is smaller than rounding explains has lost its unit or digits, as in a cut file. #}
{% macro finest(name) -%}
    {% set size, resolution = name ~ '_bytes', name ~ '_resolution_bytes' %}
    {% set least_rounded %}arg_min({{ size }}, ({{ resolution }}::hugeint << 64) - {{ size }}){% endset %}
    if(
        {{ least_rounded }} + min({{ resolution }}) < max({{ size }} - {{ resolution }}),
        max({{ size }}), {{ least_rounded }}
    )
{%- endmacro %}

{# Sightings of jobs or steps, with their file's facts, under the cluster and times that
   int_sightings_relabelled chose. `id` names the job in the same way for both. #}
{% macro relabelled(model, id, instants) -%}
    select
        seen.* replace (
            coalesce(fixes.cluster, seen.cluster, files.fallback_cluster) as cluster,
            {% for instant in instants %}
                {{ plus_seconds('seen.' ~ instant, 'coalesce(fixes.shift_seconds, 0)') }} as {{ instant }},
            {% endfor %}
            -- A batch that does not say may have been cut in its files' last records.
            coalesce(seen.may_be_cut, seen.record_number = files.last_record_number, false)
                as may_be_cut
        ),
        coalesce(seen.may_be_cut, false) as has_open_end,
        coalesce(files.stated_observed_at, {{ plus_seconds(
            'files.observed_at', 'coalesce(fixes.shift_seconds, 0)'
        ) }}) as observed_at,
        fixes.shift_seconds is not null as has_other_timezone,
        fixes.cluster is not null as has_other_cluster,
        if(fixes.cluster is null, null, coalesce(seen.cluster, files.fallback_cluster))
            as former_cluster
    from {{ ref(model) }} as seen
    inner join {{ ref('int_files_placed') }} as files on seen.file_id = files.file_id
    left join {{ ref('int_sightings_relabelled') }} as fixes
        on seen.file_id = fixes.file_id and {{ id }} = fixes.job_id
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

{# Whether a row's cluster is the dump's own word. An older batch does not say, but a name other than
   the one that its file was given must be. #}
{% macro names_its_cluster(job, file) -%}
    coalesce(
        {{ job }}.names_its_cluster,
        {{ job }}.cluster is not null and (
            {{ file }}.is_pulled or {{ file }}.format <> 'sacct'
            or {{ job }}.cluster is distinct from {{ file }}.given_cluster
        )
    )
{%- endmacro %}

{# Whether a row's times mean the same in every time zone. #}
{% macro has_absolute_times(job, file) -%}
    coalesce(not {{ job }}.has_local_times, {{ file }}.is_pulled or {{ file }}.format <> 'sacct')
{%- endmacro %}
