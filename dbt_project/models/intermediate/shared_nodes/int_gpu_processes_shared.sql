-- One row per block and process that is also recorded under a job of another block.
with shared as (
    select
        process_hash,
        id_block,
        hash(placed) as claim
    from {{ ref('int_gpu_processes_placed') }} as placed  -- noqa: AL05
    where process_hash in (
        select process_hash from {{ ref('int_gpu_processes_placed') }}
        group by process_hash
        having min(id_block) <> max(id_block)
    )
)

select distinct
    id_block,
    process_hash,
    sum(claim) over (partition by process_hash) as stamp
from shared
