-- One row per attempt with a Jobstats summary. A node or card that it lacks is not zero.
with nodes as (
    select
        file_id,
        record_number,
        count(*) as node_count,
        max(wall_seconds) as wall_seconds,
        case when count(cpu_milliseconds) = count(*) then sum(cpu_milliseconds) end
            as used_cpu_milliseconds,
        case when count(used_memory_bytes) = count(*) then sum(used_memory_bytes) end
            as peak_memory_bytes
    from {{ of_scoped_files('stg_jobstats__nodes') }}
    semi join {{ ref('int_job_records_keyed') }} using (file_id, record_number)
    group by all
),

cards as (
    select
        *,
        {{ overfills('used_memory_bytes', 'total_memory_bytes') }} as has_impossible_memory,
        if(has_impossible_memory, null, used_memory_bytes) as peak_bytes
    from {{ of_scoped_files('stg_jobstats__gpus') }}
    semi join {{ ref('int_job_records_keyed') }} using (file_id, record_number)
),

gpus as (
    select
        file_id,
        record_number,
        count(utilization_percent) as measured_gpu_count,
        avg(utilization_percent::decimal(7, 4)) / 100 as gpu_utilization_ratio,
        max(peak_bytes) as max_gpu_memory_bytes,
        max({{ capped_ratio('peak_bytes', 'total_memory_bytes') }}) as gpu_memory_ratio,
        bool_or(used_memory_bytes > {{ idle_card_bytes() }}) as has_held_memory,
        bool_or(has_impossible_memory) as has_impossible_value
    from cards
    group by all
),

latest as (
    select
        sightings.job_key,
        sightings.id_block,
        nodes.file_id,
        nodes.record_number,
        nodes.node_count,
        nodes.wall_seconds,
        try_cast(nodes.used_cpu_milliseconds as bigint) as used_cpu_milliseconds,
        try_cast(nodes.peak_memory_bytes as bigint) as peak_memory_bytes,
        gpus.* exclude (file_id, record_number)
    from nodes
    inner join {{ ref('int_job_records_keyed') }} as sightings using (file_id, record_number)
    left join gpus using (file_id, record_number)
    -- Jobstats writes when a job ends, so what an unfinished one has is an earlier attempt's.
    where not sightings.is_unfinished
    qualify row_number() over (
        partition by sightings.job_key
        order by sightings.observed_at desc, nodes.file_id asc, nodes.record_number desc
    ) = 1
)

-- One summary on several attempts of a requeued job is of the one that ran that long.
select latest.*
from latest
inner join {{ ref('int_attempts_merged') }} as attempts on latest.job_key = attempts.job_key
qualify row_number() over (
    partition by
        attempts.cluster, attempts.job_id, latest.wall_seconds, latest.used_cpu_milliseconds
    order by abs(attempts.elapsed_seconds - latest.wall_seconds), latest.job_key
) = 1
