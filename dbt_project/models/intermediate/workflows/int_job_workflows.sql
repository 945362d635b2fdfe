-- One row per attempt, with its category of work.
{% set no_field = "('unknown', 'interactive', 'general_numerics')" %}
{% set kind = ['workflow_category', 'is_ai', 'evidence', 'evidence_detail', 'confidence'] %}

with applications as not materialized (
    select * from {{ ref('int_job_applications') }}
),

main as not materialized (
    select * from applications
    where is_main
),

others as (
    select
        main.job_key,
        count(*) as application_count,
        bool_or(
            main.workflow_category <> applications.workflow_category
            and applications.confidence <> 'low'
            and main.workflow_category not in {{ no_field }}
            and applications.workflow_category not in {{ no_field }}
        ) as is_mixed
    from applications
    inner join main using (job_key)
    where not applications.is_main
    group by main.job_key
),

-- Where only a name tells the work, XALT may still have seen what ran.
longest_runs as (
    select applications.* from applications
    inner join main using (job_key)
    where applications.source = 'xalt' and main.source <> 'xalt'
    qualify row_number() over (
        partition by job_key order by -applications.run_seconds, applications.application
    ) = 1
),

-- The overrides of whole jobs apply also where no program is known.
overridden as (
    select
        verdicts.job_key,
        {{ judged('programs', 'verdicts') }}
    from {{ ref('int_job_programs') }} as verdicts
    left join {{ ref('int_programs_classified') }} as programs using (program_key)
    where verdicts.program_key is null
),

projects as (
    select
        job_key,
        concat_ws('. ', title, description) as summary,
        coalesce(field_of_science, '') as field
    from {{ ref('int_job_projects') }}
),

phrases as (
    select
        texts.*,
        categories.category as workflow_category,
        categories.is_ai,
        nullif(regexp_extract(lower(texts.summary), categories.phrase_regex, 1), '') as in_summary,
        nullif(regexp_extract(lower(texts.field), categories.phrase_regex, 1), '') as in_field,
        coalesce(in_summary, in_field) as phrase
    from (select distinct * exclude (job_key) from projects) as texts
    cross join {{ source('settings', 'categories') }} as categories
    where phrase is not null
    qualify rank() over (partition by texts.summary, texts.field order by in_summary is null) = 1
),

-- "Deep learning for climate models" could be either, so it settles nothing.
described as (
    select
        *,
        'project_description' as evidence,
        phrase as evidence_detail,
        'low' as confidence
    from phrases
    qualify count(*) over (partition by summary, field) = 1
),

joined as (
    select
        jobs.job_key,
        main.application,
        {% for fact in kind %}
            case
                when main.evidence is not null then main.{{ fact }}
                when overridden.evidence is not null then overridden.{{ fact }}
                else described.{{ fact }}
            end as {{ fact }},
        {% endfor %}
        {% for fact in ['is_python', 'python_source', 'install_type', 'install_source'] %}
            coalesce(overridden.{{ fact }}, longest_runs.{{ fact }}, main.{{ fact }}) as {{ fact }},
        {% endfor %}
        coalesce(longest_runs.install_path, main.install_path) as install_path,
        if(main.job_key is null, 0, 1) + coalesce(others.application_count, 0) as application_count,
        coalesce(others.is_mixed, false) as is_mixed
    from {{ scoped('int_jobs') }} as jobs
    left join main using (job_key)
    left join others using (job_key)
    left join longest_runs using (job_key)
    left join overridden using (job_key)
    left join projects using (job_key)
    left join described on projects.summary = described.summary and projects.field = described.field
)

select
    job_key,
    coalesce(workflow_category, 'unknown') as workflow_category,
    is_ai,
    application,
    evidence,
    evidence_detail,
    confidence,
    is_python,
    python_source,
    {{ confidence_of('python_source') }} as python_confidence,
    install_type,
    install_source,
    {{ confidence_of('install_source') }} as install_confidence,
    install_path,
    application_count,
    is_mixed
from joined
