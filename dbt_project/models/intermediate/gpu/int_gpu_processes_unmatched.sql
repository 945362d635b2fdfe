-- One row per process and attempt under which it was recorded, if it started outside all of them.
select
    id_block,
    cluster,
    job_id,
    pid,
    card,
    started_at
from {{ ref('int_gpu_processes_attributed') }}
where not has_owner
