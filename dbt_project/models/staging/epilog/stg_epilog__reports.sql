-- One row per epilog report in a comment or a file.
select
    *,
    {{ plain_number('job_id') }} as job_id_raw,
    {{ block_of_text('job_id') }} as id_block
from {{ source('raw', 'gpu_reports') }}
