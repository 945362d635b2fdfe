-- One row per attempt and program in it, with what the overrides say of it. Runs outside any known
-- attempt have a null job_key, and a verdict on a whole job has a null program_key.
-- It is kept narrow for speed; the macro `judged` adds what is known of the program.
-- noqa: disable=AM07
{% set texts = ['application', 'job_name', 'user_name', 'account', 'cluster'] %}

with programs as (
    select * from {{ ref('int_programs_classified') }}
),

jobs as not materialized (
    select * from {{ scoped('int_jobs') }}
),

overrides as (
    select * from {{ source('settings', 'overrides') }}
),

scripted as (
    select job_key from {{ ref('int_xalt_runs_attached') }}
    where script is not null and job_key is not null
),

uses as (
    select
        runs.job_key,
        runs.program_key,
        count(*) as recorded_run_count,
        sum((1 / runs.probability)::decimal(30, 6))::double as run_count,
        sum((runs.run_seconds / runs.probability)::decimal(30, 6))::double as run_seconds,
        -- A run without an end record was most likely killed with its job.
        sum((coalesce(
            runs.run_seconds,
            greatest(epoch(jobs.started_at) + jobs.elapsed_seconds - epoch(runs.started_at), 0)
        ) / runs.probability)::decimal(30, 6))::double as weight_seconds,
        max(runs.gpu_count) > 0 as has_used_gpu,
        any_value(jobs.elapsed_seconds) as elapsed_seconds
    from {{ ref('int_xalt_runs_attached') }} as runs
    left join jobs using (job_key)
    group by all
    union all by name
    select
        steps.job_key,
        programs.program_key,
        sum(steps.elapsed_seconds)::double as weight_seconds
    from {{ scoped('int_step_programs') }} as steps
    inner join programs
        on
            programs.source = 'step'
            and programs.found_in = coalesce(steps.submit_line, steps.step_name)
    -- A step called python is no program of its own where XALT saw the script.
    where not (programs.is_bare_interpreter and steps.job_key in (select job_key from scripted))
    group by all
    {% for text in ['submit_line', 'job_name'] %}
        union all by name
        select
            jobs.job_key,
            programs.program_key
        from jobs
        inner join programs
            on programs.source = '{{ text }}' and jobs.{{ text }} = programs.found_in
        -- People name jobs after themselves and their groups.
        where
            programs.is_word is not true
            or not contains(lower(concat(jobs.user_name, ' ', jobs.account)), programs.matched_name)
    {% endfor %}
),

-- The attempts come once more, each without a program, for the overrides of whole jobs.
subjects as (
    select
        job_key,
        program_key
    from uses
    where exists (select 1 from overrides)
    union all by name
    select job_key from jobs
    where exists (select 1 from overrides)
),

-- An array's id stands for its tasks.
offered as (
    select
        subjects.*,
        programs.application,
        programs.executable,
        {% for name in ['cluster', 'job_name', 'user_name', 'account'] %}
            jobs.{{ name }},
        {% endfor %}
        [job_id, job_id_raw::varchar, regexp_extract(job_id, '^\d+')] as job_ids,
        unnest([
            '',
            'job_id=' || job_id,
            'job_id=' || job_id_raw,
            'job_id=' || regexp_extract(job_id, '^\d+'),
            {% for name in texts + ['executable'] %}
                '{{ name }}=' || lower({{ name }}),
            {% endfor %}
            'executable=' || lower({{ base_name('executable') }})
        ]) as exact_condition
    from subjects
    left join programs using (program_key)
    left join jobs using (job_key)
),

-- In each column the last line that says anything wins.
verdicts as (
    select
        offered.job_key,
        offered.program_key,
        {% for name in ['category', 'is_python', 'install_type'] %}
            arg_max(overrides.{{ name }}, overrides.line_number) as given_{{ name }},
        {% endfor %}
        arg_max_null(overrides.is_ai, overrides.line_number)
        filter (overrides.category is not null or overrides.is_ai is not null) as given_is_ai,
        arg_max(
            concat_ws(': ', 'line ' || overrides.line_number, overrides.note), overrides.line_number
        ) filter (overrides.category is not null or overrides.is_ai is not null) as given_reason,
        bool_or(overrides.application is not null or overrides.executable is not null)
        filter (overrides.category is not null or overrides.is_ai is not null) as names_program
    from offered
    inner join overrides using (exact_condition)
    where
        {% for name in texts %}
            {{ 'and ' if not loop.first }}(
                overrides.{{ name }} is null
                or like_escape(lower(offered.{{ name }}), overrides.{{ name }}, '!')
            )
        {% endfor %}
        and (
            overrides.job_id is null
            {% for position in [1, 2, 3] %}
                or like_escape(offered.job_ids[{{ position }}], overrides.job_id, '!')
            {% endfor %}
        ) and (
            overrides.executable is null
            or like_escape(lower(offered.executable), overrides.executable, '!')
            or like_escape(lower({{ base_name('offered.executable') }}), overrides.executable, '!')
        )
    group by all
)

select
    uses.*,
    programs.source,
    programs.application,
    programs.is_utility and verdicts.names_program is not true as is_utility,
    if(verdicts.names_program, if(programs.source = 'xalt', 1, 2), programs.precedence)
        as precedence,
    verdicts.* exclude (job_key, program_key, names_program),
    verdicts.program_key is not null as has_verdict
from uses
inner join programs using (program_key)
left join verdicts
    on
        uses.job_key is not distinct from verdicts.job_key
        and uses.program_key = verdicts.program_key
union all by name
select
    * exclude (names_program),
    true as has_verdict
from verdicts
where program_key is null
