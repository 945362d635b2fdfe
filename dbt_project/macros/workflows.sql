{% macro base_name(path) -%}
    split_part({{ path }}, '/', -1)
{%- endmacro %}

{# In lower case, each also without a version at its end: vasp6 is vasp. #}
{% macro words_of(text) -%}
    list_distinct(
        regexp_extract_all(lower({{ text }}), '[\pL\pN]+')
        || regexp_extract_all(lower(replace({{ text }}, '_', ' ')), '\b(\pL{3,})\d+\b', 1)
    )
{%- endmacro %}

{% macro prefixed(prefix, texts) -%}
    list_transform({{ texts }}, lambda each_text: '{{ prefix }}' || each_text)
{%- endmacro %}

{# What stands before the program in a command: launchers, their options and those options' values.
   Any other option is taken to have a value, so that `--chdir /data/orca` names no program. #}
{% macro launcher_regex() -%}
    {%- set parts = [
        '(?:\\S*/)?(?:sbatch|srun|salloc|mpirun|mpiexec|ibrun|time|env|exec|nohup|numactl)',
        '(?:\\S*/)?(?:singularity|apptainer)\\s+(?:exec|run)'
        ~ '(?:\\s+(?:-[BHW]|--(?:bind|env|home|pwd|overlay))\\s+\\S+|\\s+-\\S+)*\\s+\\S+',
        '\\S+\\.(?:sif|simg|sqsh)|docker://\\S+|\\w+=\\S*|\\d+|:',
        '--?(?:g?mca|prtemca|g?env)\\s+[^\\s=]+\\s+\\S+',
        '-(?:np|ppn|npernode|hosts?|hostfile|machinefile|wdir|wd|bind-to|map-by|launcher)\\s+\\S+',
        '--(?:pty|exclusive|overlap|exact|label|unbuffered|requeue|no-[\\w-]+|parsable|wait|hold)',
        '--(?:contiguous|over\\w+|verbose|quiet|x11|nv|rocm|cleanenv|preserve-env|kill-on-bad-exit)',
        '--[\\w-]+=\\S*|-[EHIKOQWXZklsuv]+|-[A-Za-z]\\S+',
        '--?[\\w-]+\\s+\\S+',
    ] -%}
    '^\s*(?:(?:{{ parts | join("|") }})(?:\s+|$))*'
{%- endmacro %}

{# The columns of a `program` of int_programs_classified, under a `verdict` of int_job_programs. #}
{% macro judged(program, verdict) -%}
    case
        when {{ verdict }}.given_category = 'ai' and not {{ verdict }}.given_is_ai then 'unknown'
        when {{ verdict }}.given_category is not null then {{ verdict }}.given_category
        when {{ verdict }}.given_is_ai and {{ program }}.is_known is not true then 'ai'
        when not {{ verdict }}.given_is_ai and {{ program }}.workflow_category = 'ai' then 'unknown'
        else coalesce({{ program }}.workflow_category, 'unknown')
    end as workflow_category,
    if({{ verdict }}.given_reason is null, {{ program }}.is_ai, {{ verdict }}.given_is_ai) as is_ai,
    if({{ verdict }}.given_reason is null, {{ program }}.evidence, 'override') as evidence,
    coalesce({{ verdict }}.given_reason, {{ program }}.matched_name) as evidence_detail,
    if({{ verdict }}.given_reason is null, {{ program }}.confidence, 'high') as confidence,
    {% for fact, source in [('is_python', 'python_source'), ('install_type', 'install_source')] %}
        coalesce({{ verdict }}.given_{{ fact }}, {{ program }}.{{ fact }}) as {{ fact }},
        case
            when {{ verdict }}.given_{{ fact }} is not null then 'override'
            when {{ program }}.{{ fact }} is not null then {{ program }}.source
        end as {{ source }},
    {% endfor %}
    if({{ verdict }}.given_install_type is null, {{ program }}.install_path, null) as install_path
{%- endmacro %}

{% macro confidence_of(source) -%}
    case
        when {{ source }} in ('override', 'xalt') then 'high'
        when {{ source }} = 'step' then 'medium'
        when {{ source }} is not null then 'low'
    end
{%- endmacro %}
