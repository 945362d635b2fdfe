-- One row per running job and group of alike nodes, in a snapshot.
select
    *,
    {{ block_of('job_id_raw') }} as id_block
from {{ source('raw', 'slurm_placements') }}
