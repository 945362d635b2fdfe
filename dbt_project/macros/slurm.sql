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

{# Records of jobs or steps, with their file's facts, under the cluster and times that
   int_labels_corrected chose. `own_id` names the job as its file does. #}
{% macro relabelled(rows, instants) -%}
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
    from {{ rows }} as seen
    inner join {{ ref('int_files_placed') }} as files on seen.file_id = files.file_id
    left join {{ ref('int_labels_corrected') }} as fixes
        on seen.file_id = fixes.file_id and seen.own_id = fixes.own_id and seen.id_block = fixes.id_block
{%- endmacro %}

{# Records without those that a later pull has again. Every pull has the same fields, so an earlier
   one adds nothing, and a job that runs for a week is in hundreds. #}
{% macro without_repeated_pulls(rows, key) -%}
    select records.* from {{ rows }} as records
    left join (
        select unnest(arg_max(
            struct_pack(file_id, record_number),
            (ended_at is not null, files.observed_at, file_id, record_number)
        ))
        from {{ rows }}
        inner join {{ ref('stg_lake__files') }} as files using (file_id)
        where files.is_pulled
        group by id_block, cluster, job_id, job_id_raw, {{ key }}
    ) as last_pulls using (file_id, record_number)
    where
        last_pulls.file_id is not null
        or records.file_id not in (select file_id from {{ ref('stg_lake__files') }} where is_pulled)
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
