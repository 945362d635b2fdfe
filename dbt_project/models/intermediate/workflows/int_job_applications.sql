-- One row per attempt and application in it.
{# One number orders faster than a row of them. The program's key only breaks ties. #}
{% set longest_first = '- (coalesce(weight_seconds, 0)::hugeint << 64) + program_key' %}

with uses as not materialized (
    select * from {{ ref('int_job_programs') }}
),

applications as (
    select
        job_key,
        application,
        -- One script can be both known and unknown in a job, if only some runs show its packages.
        arg_min(program_key, (precedence::hugeint << 112) {{ longest_first }}) as program_key,
        min(precedence) as precedence,
        sum(recorded_run_count)::bigint as recorded_run_count,
        sum(run_count) as run_count,
        sum(run_seconds) as run_seconds,
        -- A step and XALT's run of it are the same time.
        greatest(
            sum(if(source = 'xalt', weight_seconds, null)),
            sum(if(source = 'step', weight_seconds, null))
        ) as weight_seconds,
        bool_or(has_used_gpu) as has_used_gpu,
        max(elapsed_seconds) as elapsed_seconds
    from uses
    where job_key is not null and application is not null and not is_utility
    group by job_key, application
),

several as (
    select
        job_key,
        least(max(weight_seconds), max(elapsed_seconds)) as longest_seconds,
        count(recorded_run_count) > 0 as has_xalt
    from applications
    group by job_key
    having count(*) > 1
),

chosen as (
    select
        job_key,
        any_value(has_xalt) as has_xalt,
        arg_min(
            program_key,
            -- Two seconds of SAMtools do not make ten hours of something else bioinformatics.
            ((
                if(10 * weight_seconds < longest_seconds, 100, 0)
                + 2 * precedence + if(has_used_gpu, 0, 1)
            )::hugeint << 112) {{ longest_first }}
        ) as program_key
    from applications
    inner join several using (job_key)
    group by job_key
),

verdicts as (
    select * from uses
    where has_verdict
),

judged as (
    select
        applications.job_key,
        applications.application,
        coalesce(chosen.program_key = applications.program_key, true) as is_main,
        {{ judged('programs', 'verdicts') }},
        programs.source,
        programs.executable,
        programs.is_bare_interpreter,
        applications.recorded_run_count,
        applications.run_count,
        applications.run_seconds,
        -- XALT may have missed what really ran, as it does a serial program that is killed.
        is_main and 10 * applications.weight_seconds < applications.elapsed_seconds as is_brief
    from applications
    inner join {{ ref('int_programs_classified') }} as programs using (program_key)
    left join verdicts using (job_key, program_key)
    left join chosen on applications.job_key = chosen.job_key
    -- A mere name adds nothing to what is known to have run.
    where
        is_main or applications.recorded_run_count > 0
        or (programs.source = 'step' and (applications.precedence < 10 or not chosen.has_xalt))
)

select
    * exclude (is_brief)
    replace (if(is_brief and evidence <> 'override', 'low', confidence) as confidence)
from judged
