-- One row per step, with the attempt that was running when it started; null if no dump has that.
-- What a step measured never changes once written, so its sightings merge without a winner.
-- The greatest value is taken, since one that was cut short is never greater.
{% set facts = [
    'step_name', 'ended_at', 'elapsed_seconds', 'node_count', 'cpu_count', 'gpu_count',
    'task_count', 'node_list', 'submit_line', 'cpu_milliseconds', 'sampled_cpu_milliseconds',
    'disk_read_bytes', 'disk_write_bytes', 'total_gpu_utilization_percent',
    'mean_task_gpu_utilization_percent', 'total_gpu_memory_bytes', 'max_task_gpu_memory_bytes',
] %}
{% set nearness -%}
    (
        {{ seconds_outside('attempts', 'sightings.started_at') }},
        -epoch_us(attempts.started_at),
        hash(attempts.job_key)
    )
{%- endset %}

with attempts as not materialized (
    select * from {{ ref('int_attempt_ids') }}
),

sightings as materialized (
    select
        steps.* replace (
            -- Memory is held in whole pages, so such a size has lost its unit.
            {% for size in ['max_task_memory', 'total_memory'] %}
                if(
                    steps.may_be_cut and steps.{{ size }}_resolution_bytes = 0
                    and steps.{{ size }}_bytes % 1024 > 0, null, steps.{{ size }}_bytes
                ) as {{ size }}_bytes{{ ',' if not loop.last }}
            {% endfor %}
        )
    from {{ ref('int_step_records_scoped') }} as steps
),

owners as (
    select
        sightings.id_block,
        sightings.cluster,
        sightings.job_id,
        sightings.started_at,
        arg_min(attempts.job_key, {{ nearness }}) as job_key,
        arg_min_null(attempts.allocated_memory_bytes, {{ nearness }}) as job_memory_bytes
    from sightings
    inner join attempts using (id_block, cluster, job_id)
    where
        {{ seconds_outside('attempts', 'sightings.started_at') }} <= {{ clock_skew_seconds() }}
        + greatest(sightings.clock_doubt_seconds, attempts.clock_doubt_seconds)
    group by all
),

-- A spreadsheet saves step 1.10 as 1.1, so one file has two runs of that step.
repeated as materialized (
    select
        sightings.file_id,
        sightings.record_number,
        sightings.step_id,
        sightings.started_at,
        sightings.ended_at,
        owners.job_key
    from sightings
    inner join owners using (id_block, cluster, job_id, started_at)
    where hash(sightings.file_id, sightings.job_id, sightings.step_id) in (
        select hash(seen.file_id, seen.job_id, seen.step_id) from sightings as seen
        where regexp_matches(seen.step_id, '^[1-9]\d*$')
        group by all
        having min(seen.started_at) < max(seen.started_at)
    )
),

restored as (
    select
        later.file_id,
        later.record_number,
        later.step_id || repeat('0', count(distinct earlier.started_at)) as step_id
    from repeated as later
    inner join repeated as earlier using (file_id, job_key, step_id)
    where earlier.started_at < later.started_at and earlier.ended_at <> later.ended_at
    group by later.file_id, later.record_number, later.step_id
    -- The windows of `sacct --truncate` abut.
    having not bool_or(earlier.ended_at = later.started_at)
),

owned as (
    select
        sightings.* replace (coalesce(restored.step_id, sightings.step_id) as step_id),
        owners.job_key,
        owners.job_memory_bytes,
        if(owners.job_key is null, sightings.job_id, null) as unmatched_job_id
    from sightings
    left join restored using (file_id, record_number)
    left join owners
        on
            sightings.id_block = owners.id_block
            and sightings.cluster = owners.cluster
            and sightings.job_id = owners.job_id
            and sightings.started_at is not distinct from owners.started_at
),

merged as (
    select
        job_key,
        id_block,
        cluster,
        unmatched_job_id,
        step_id,
        min(started_at) as started_at,
        max(started_at) as latest_start_at,
        max(job_memory_bytes) as job_memory_bytes,
        coalesce(
            max(state) filter (has_ended), case when not bool_or(has_ended) then max(state) end
        ) as state,
        not bool_or(has_ended) and bool_or(is_unfinished) as is_unfinished,
        max(exit_code) filter (has_ended) as exit_code,
        max(exit_signal) filter (has_ended) as exit_signal,
        {% for fact in facts %}
            max({{ fact }}) as {{ fact }},
        {% endfor %}
        coalesce(max(energy_joules), max(rounded_energy_joules)) as energy_joules,
        {% for size in ['max_task_memory', 'mean_task_memory', 'total_memory'] %}
            {{ finest(size) }} as {{ size }}_bytes,
        {% endfor %}
        min(max_task_memory_resolution_bytes) < min(total_memory_resolution_bytes)
            as is_total_memory_coarser
    from owned
    group by job_key, id_block, cluster, unmatched_job_id, step_id
),

counted as (
    select
        * exclude (task_count),
        coalesce(task_count, case
            when step_id in ('batch', 'interactive') or cpu_count = 1 then 1
            when step_id = 'extern' then coalesce(node_count, 1)
        end) as task_count
    from merged
),

stated as (
    select
        * exclude (elapsed_seconds, latest_start_at),
        coalesce(
            -- Each window of `sacct --truncate` has only a part of it.
            case
                when started_at < latest_start_at
                    then {{ seconds_between('started_at', 'ended_at') }}
            end,
            elapsed_seconds,
            {{ seconds_between('started_at', 'ended_at') }}
        ) as elapsed_seconds,
        -- Both figures can only miss time: TotalCPU that of a killed step's children, and the
        -- sampled one that since the last sample. A zero TotalCPU means that nothing was gathered.
        greatest(nullif(cpu_milliseconds, 0), sampled_cpu_milliseconds) as used_cpu_milliseconds,
        -- MaxRSS is of one task. Without the number of tasks the step's memory is unknown.
        case
            when task_count = 1 and is_total_memory_coarser then max_task_memory_bytes
            else coalesce(
                total_memory_bytes,
                try(coalesce(mean_task_memory_bytes, max_task_memory_bytes) * task_count)
            )
        end as peak_memory_bytes,
        coalesce(total_gpu_utilization_percent, mean_task_gpu_utilization_percent * task_count)
            as gpu_gauge_percent
    from counted
),

judged as (
    select
        *,
        coalesce(
            {{ is_impossible_memory('max_task_memory_bytes', 1) }}
            or {{ dwarfs_allocation('max_task_memory_bytes', 'job_memory_bytes', 1) }}
            or {{ dwarfs_allocation('peak_memory_bytes', 'job_memory_bytes', 'node_count') }}
            or {{ is_impossible_memory('peak_memory_bytes') }}, false
        ) as has_impossible_memory,
        coalesce(
            -- Each task reports the sum over its GPUs, of which no node has over 64.
            gpu_gauge_percent / 100 / coalesce(nullif(gpu_count, 0), 64)
            > coalesce(nullif(task_count, 0), nullif(cpu_count, 0), 10000)
            or {{ is_impossible_memory('max_task_gpu_memory_bytes', 1) }}
            or {{ is_impossible_memory('total_gpu_memory_bytes') }}, false
        ) as has_impossible_gauge
    from stated
)

select
    * replace (
        {% for figure in ['max_task_memory_bytes', 'peak_memory_bytes'] %}
            if(has_impossible_memory, null, {{ figure }}) as {{ figure }},
        {% endfor %}
        {% for figure in [
            'gpu_gauge_percent', 'total_gpu_memory_bytes', 'max_task_gpu_memory_bytes',
        ] %}
            if(has_impossible_gauge, null, {{ figure }}) as {{ figure }},
        {% endfor %}
        if({{ is_impossible_energy('energy_joules', 'elapsed_seconds') }}, null, energy_joules)
            as energy_joules
    )
from judged
