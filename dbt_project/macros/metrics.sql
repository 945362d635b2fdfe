{# Samples are summed as whole numbers, so that the order of adding them changes nothing.
   This is how many of those make one of a metric's own unit. #}
{% macro scale_of(metric) -%}
    case
        when {{ metric }} like '%bytes' or {{ metric }} like 'given%count' then 1
        when {{ metric }} like '%per_second' then 100
        else 1000000
    end
{%- endmacro %}

{# Medians come from histograms, which can be merged. A ratio's classes are 0.02 wide, and those
   of other metrics 4%, so a class's middle is within 0.01, or 2%, of all that it holds. #}
{% macro class_of(metric, scaled) -%}
    (case
        when {{ metric }} like '%ratio' then ({{ scaled }} + 10000) // 20000
        when {{ scaled }} <= 0 then -1
        else ln({{ scaled }}) * 25
    end)::smallint
{%- endmacro %}

{% macro middle_of(metric, class) -%}
    case
        when {{ metric }} like '%ratio' then {{ class }}::integer * 20000
        when {{ class }} < 0 then 0
        else exp({{ class }} / 25)
    end
{%- endmacro %}

{# Scaled. A device with less load than this is idle. #}
{% macro idle_below() -%}
    10000
{%- endmacro %}

{# Only a watch with windows under an hour sets another length, and it stores nothing. #}
{% macro bin_seconds() -%}
    coalesce(getvariable('bin_seconds'), 300)
{%- endmacro %}

{# A counter gives no rate across a longer silence, and no sample stands for longer. #}
{% macro longest_gap_seconds() -%}
    900
{%- endmacro %}

{% macro full_host(name) -%}
    regexp_replace(lower(trim({{ name }})), '^(\[.*\]|[^:]*):\d+$', '\1')
{%- endmacro %}

{# Monitoring and Slurm spell one host differently: `GPU01.example.org:9400` is `gpu01`. #}
{% macro short_host(name) -%}
    regexp_replace({{ full_host(name) }}, '^([^.]*[a-z_-][^.]*)\..*', '\1')
{%- endmacro %}

{# Best first. #}
{% macro attributions() -%}
    ['prolog_uuid', 'job_label', 'slurm_index', 'whole_node', 'only_job', 'shared_node']
{%- endmacro %}

{% macro weakest(attribution) -%}
    arg_max({{ attribution }}, list_position({{ attributions() }}, {{ attribution }}))
{%- endmacro %}

{# Whether a sample can be of that second. Ingest refuses the others, but older lakes have them:
   from a clock that began again in 2000, or from days after the last ingest of samples. #}
{% macro is_credible(second) -%}
    (
        {{ second }} >= 1262304000 and {{ second }} <= (
            select coalesce(epoch(max(committed_at)) + 2 * 86400, 'infinity')
            from {{ ref('stg_lake__files') }} where has_samples
        )
    )
{%- endmacro %}
