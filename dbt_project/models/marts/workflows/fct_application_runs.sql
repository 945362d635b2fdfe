{# Process records and XALT's times come from different clocks and moments of a start. #}
{% set slack_seconds = 5 %}

with runs as (
    select
        runs.*,
        uses.application,
        uses.is_utility,
        {{ judged('programs', 'uses') }},
        epoch(runs.started_at) as from_second,
        epoch(runs.ended_at) as to_second
    from {{ ref('int_xalt_runs_attached') }} as runs
    inner join {{ ref('int_programs_classified') }} as programs using (program_key)
    inner join {{ ref('int_job_programs') }} as uses
        on runs.program_key = uses.program_key and runs.job_key is not distinct from uses.job_key
),

on_gpus as (
    select
        runs.run_key,
        runs.job_key,
        runs.application,
        runs.from_second,
        runs.to_second,
        runs.run_seconds,
        jobs.gpu_count,
        gpus.utilization_source,
        case
            when runs.is_utility then 'utility'
            when runs.ended_at is null then 'no_end_record'
            when gpus.is_never_used then 'never_used'
            when runs.run_seconds < 60 then 'under_a_minute'
            when gpus.utilization_source = 'device_samples' then null
            when
                gpus.utilization_source = 'process_records' and gpus.coverage_ratio = 1
                and not (gpus.is_lower_bound or gpus.has_contested_process) then null
            else 'no_timed_records'
        end as obstacle
    from runs
    inner join {{ ref('int_job_gpu_utilization') }} as gpus using (job_key)
    inner join {{ scoped('int_jobs') }} as jobs using (job_key)
),

measurable as (
    select * from on_gpus
    where obstacle is null
),

-- XALT records no process id or card, so two applications at once cannot be told apart.
crowded as (
    select measurable.run_key
    from measurable
    inner join runs as others on measurable.job_key = others.job_key
    where
        others.application <> measurable.application and not others.is_utility
        and others.from_second < measurable.to_second
        and coalesce(others.to_second > measurable.from_second, true)
    group by measurable.run_key, measurable.run_seconds
    having sum((
        least(others.to_second, measurable.to_second)
        - greatest(others.from_second, measurable.from_second)
    ) / others.probability) > 0.05 * measurable.run_seconds
),

-- A process has one mean for its whole life, which cannot be split at a run's edge.
cards as (
    select
        measurable.run_key,
        bool_or(
            processes.started_at is null
            or epoch(processes.started_at) < measurable.from_second - {{ slack_seconds }}
            or epoch(processes.started_at) + processes.duration_seconds
            > measurable.to_second + {{ slack_seconds }}
        ) as has_crossing_process,
        least(
            sum((processes.gpu_utilization_ratio * processes.duration_seconds)::decimal(30, 6)),
            measurable.run_seconds * if(processes.card_id is null, measurable.gpu_count, 1)
        )::decimal(30, 6) as busy_seconds
    from measurable
    inner join {{ ref('int_job_gpu_processes') }} as processes using (job_key)
    where
        measurable.utilization_source = 'process_records' and processes.gpu_utilization_ratio > 0
        and coalesce(
            epoch(processes.started_at) + least(processes.duration_seconds / 2, {{ slack_seconds }})
            < measurable.to_second
            and epoch(processes.started_at) + processes.duration_seconds
            - least(processes.duration_seconds / 2, {{ slack_seconds }}) > measurable.from_second,
            true
        )
    group by measurable.run_key, measurable.run_seconds, measurable.gpu_count, processes.card_id
),

by_processes as (
    select
        run_key,
        bool_or(has_crossing_process) as has_crossing_process,
        sum(busy_seconds) as busy_seconds
    from cards
    group by run_key
),

-- Only stretches that lie wholly in the run, and have every card.
by_samples as (
    select
        measurable.run_key,
        sum(stretches.duration_seconds) as sampled_seconds,
        sum((stretches.mean_value * stretches.duration_seconds)::decimal(30, 9)) as busy_seconds
    from measurable
    inner join {{ scoped_rollup('timelines') }} as stretches using (job_key)
    where
        measurable.utilization_source = 'device_samples'
        and stretches.metric = 'gpu_utilization_ratio'
        and stretches.device_count = measurable.gpu_count
        and epoch(stretches.started_at) >= measurable.from_second - {{ slack_seconds }}
        and epoch(stretches.started_at) + stretches.duration_seconds
        <= measurable.to_second + {{ slack_seconds }}
    group by measurable.run_key
),

measured as (
    select
        on_gpus.run_key,
        case
            when on_gpus.obstacle is not null then nullif(on_gpus.obstacle, 'never_used')
            when crowded.run_key is not null then 'other_application'
            when by_processes.has_crossing_process then 'process_outside_run'
            when
                on_gpus.utilization_source = 'device_samples'
                and coalesce(by_samples.sampled_seconds, 0) < 0.8 * on_gpus.run_seconds
                then 'coarse_samples'
        end as unmeasured_reason,
        case
            when unmeasured_reason is not null then null
            when on_gpus.obstacle = 'never_used' then 0
            when on_gpus.utilization_source = 'device_samples'
                then {{ ratio('by_samples.busy_seconds', 'by_samples.sampled_seconds') }}
            else {{ capped_ratio(
                'coalesce(by_processes.busy_seconds, 0)', 'on_gpus.gpu_count * on_gpus.run_seconds'
            ) }}
        end as gpu_utilization_ratio,
        if(unmeasured_reason is null, on_gpus.utilization_source, null) as utilization_source
    from on_gpus
    left join crowded using (run_key)
    left join by_processes using (run_key)
    left join by_samples using (run_key)
)

select
    runs.run_key,
    runs.job_key,
    runs.syshost,
    runs.job_id as xalt_job_id,
    runs.user_name,
    runs.run_uuid,
    runs.executable,
    runs.script,
    runs.container_image,
    runs.modules,
    runs.started_at,
    runs.ended_at,
    runs.run_seconds,
    1 / runs.probability as run_weight,
    runs.task_count,
    nullif(runs.gpu_count, 0) as used_gpu_count,
    runs.application,
    runs.is_utility,
    runs.workflow_category,
    runs.is_ai,
    runs.evidence,
    runs.evidence_detail,
    runs.confidence,
    runs.is_python,
    runs.install_type,
    runs.install_path,
    measured.gpu_utilization_ratio,
    measured.utilization_source,
    measured.unmeasured_reason,
    runs.has_wrong_checksum
from runs
left join measured using (run_key)
order by job_key
