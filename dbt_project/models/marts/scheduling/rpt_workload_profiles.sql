with attempts as (
    select
        'lake' as source,
        jobs.cluster as workload,
        case jobs.is_ai when true then 'ml' when false then 'hpc' else 'unknown' end as kind,
        jobs.workflow_category,
        if(jobs.gpu_count > 0, 'gpus', 'cpus') as unit,
        if(jobs.gpu_count > 0, jobs.gpu_count, jobs.cpu_count) as size,
        jobs.elapsed_seconds as run_seconds,
        jobs.time_limit_seconds as requested_seconds,
        case
            when jobs.state in ('FAILED', 'OUT_OF_MEMORY', 'NODE_FAIL', 'BOOT_FAIL') then 'failed'
            else lower(jobs.state)
        end as outcome,
        epoch_us(jobs.submitted_at) // 900000000 as quarter,
        lake.timezone,
        null::boolean as is_synthetic
    from {{ ref('int_job_summaries') }} as jobs
    cross join {{ source('settings', 'lake') }} as lake
    where jobs.has_ended and jobs.has_started
    union all by name
    select
        'trace' as source,
        trace as workload,
        kind,
        'unknown' as workflow_category,
        unit,
        size,
        run_seconds,
        requested_seconds,
        outcome,
        epoch_us(submitted_at) // 900000000 as quarter,
        timezone,
        is_synthetic
    from {{ ref('fct_trace_jobs') }}
    where submit_second is not null and run_seconds is not null and size > 0
),

-- Turning each job's own time into a local one would be most of this model's work.
hours as (
    select
        timezone,
        quarter,
        hour(timezone(timezone, make_timestamptz(quarter * 900000000))) as local_hour
    from attempts
    group by timezone, quarter
),

profiles as (
    select
        source,
        workload,
        kind,
        unit,
        coalesce(workflow_category, 'all') as category,
        bool_or(is_synthetic) as is_synthetic,
        count(*) as job_count,
        sum(size::hugeint * run_seconds) / 3600 as allocated_unit_hours,
        avg(size) as mean_size,
        quantile_cont(size, [0.5, 0.95, 1]) as sizes,
        {{ ratio('count(*) filter (size = 1)', 'count(size)') }} as single_unit_ratio,
        avg(run_seconds) as mean_run_seconds,
        quantile_cont(run_seconds, [0.5, 0.95, 1]) as runs,
        count(outcome) as outcome_count,
        {% for outcome in ['completed', 'failed', 'cancelled', 'timeout'] %}
            {{ ratio("count(*) filter (outcome = '" ~ outcome ~ "')", 'count(outcome)') }}
                as {{ outcome }}_ratio,
        {% endfor %}
        count(*) filter (requested_seconds > 0) as request_count,
        median({{ capped_ratio('run_seconds', 'requested_seconds') }}) as median_request_ratio,
        histogram(local_hour) as arrivals
    from attempts
    left join hours using (timezone, quarter)
    group by source, workload, kind, unit, rollup (workflow_category)
    having source = 'lake' or workflow_category is null
)

select
    * exclude (category, sizes, runs, arrivals),
    category as workflow_category,
    sizes[1] as median_size,
    sizes[2] as p95_size,
    sizes[3]::bigint as max_size,
    runs[1] as median_run_seconds,
    runs[2] as p95_run_seconds,
    runs[3]::bigint as max_run_seconds,
    case
        when arrivals is not null
            then list_transform(range(24), lambda h: coalesce(arrivals[h], 0)::bigint)
    end as arrivals_by_hour
from profiles
order by source, workload, kind, workflow_category, unit
