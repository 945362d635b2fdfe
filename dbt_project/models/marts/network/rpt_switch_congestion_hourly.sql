with affected as (
    select
        jobs.cluster,
        evidence.switch_name,
        evidence.hour,
        count(*) as job_count
    from {{ source('rollups', 'congestion') }} as evidence
    inner join {{ ref('fct_jobs') }} as jobs on evidence.job_key = jobs.job_key
    where evidence.finding = 'neighbours_pause'
    group by jobs.cluster, evidence.switch_name, evidence.hour
)

select
    hours.cluster,
    hours.switch_name,
    hours.switch_kind,
    make_timestamptz(hours.hour * 3600000000) as hour_started_at,
    hours.minute_count as congested_minute_count,
    hours.node_count,
    hours.most_paused_count as most_paused_node_count,
    hours.pause_total / hours.paused_count / 1e6 as pause_ratio,
    coalesce(sum(affected.job_count), 0)::bigint as affected_job_count
from {{ source('rollups', 'switch_hours') }} as hours
left join affected
    on
        hours.switch_name = affected.switch_name
        and hours.hour = affected.hour
        and hours.cluster in (affected.cluster, 'default')
where {{ is_credible('hours.hour * 3600::bigint') }}
group by all
order by cluster, switch_name, switch_kind, hour_started_at
