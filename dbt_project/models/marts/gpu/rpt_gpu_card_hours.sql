select
    cluster,
    month_date,
    requested_card_count,
    card_group,
    count(*) as attempt_count,
    sum(allocated_gpu_seconds) / 3600 as allocated_gpu_hours,
    sum(allocated_card_seconds::decimal(30, 3))::double / 3600 as allocated_card_hours
from {{ ref('fct_gpu_jobs') }}
group by all
order by cluster, month_date, requested_card_count
