-- One row per GPU in a report of the node collector.
select
    *,
    {{ block_of('job_id_raw') }} as id_block
from {{ source('raw', 'node_cards') }}
