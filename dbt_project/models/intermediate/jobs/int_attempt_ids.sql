-- One row per started attempt and id by which a step or an epilog may name it.
with started as not materialized (
    select
        job_key,
        id_block,
        cluster,
        former_clusters,
        job_id as shown_id,
        job_id_raw::varchar as raw_id,
        started_at,
        ended_at,
        allocated_memory_bytes,
        clock_doubt_seconds
    from {{ ref('int_attempts_merged') }}
    where started_at is not null
)

select
    * exclude (raw_id),
    shown_id as job_id
from started
union all
select
    * exclude (raw_id),
    raw_id as job_id
from started
where raw_id <> shown_id
