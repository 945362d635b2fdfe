select * exclude (id_block) from {{ ref('int_records_unmatched') }}
union
select
    'gpu_process' as record_kind,
    cluster,
    job_id,
    concat_ws(' on ', pid, card) as detail,
    started_at
from {{ ref('int_gpu_processes_unmatched') }}
order by record_kind, cluster, job_id, detail, started_at
