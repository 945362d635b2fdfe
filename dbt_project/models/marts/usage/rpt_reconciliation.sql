with reports as (
    select * from {{ ref('int_sreports_chosen') }}
),

-- An account's own line includes its subaccounts, so its users' lines are added up instead.
-- A user has a line for each partition that has an association, and they can be alike.
reported_users as (
    select
        reports.cluster,
        reports.period_started_at,
        reports.period_ended_at,
        reports.tres,
        usage.account,
        usage.user_name,
        usage.used_seconds,
        usage.resolution_seconds
    from reports
    inner join {{ ref('stg_slurm__usage') }} as usage
        using (file_id, period_started_at, period_ended_at, tres)
    where usage.user_name is not null and usage.cluster = reports.cluster
),

reported as (
    select
        * exclude (user_name, used_seconds, resolution_seconds),
        sum(used_seconds) as sreport_seconds,
        sum(resolution_seconds // 2) as rounding_seconds
    from reported_users
    group by all
),

spans as (
    select
        *,
        {{ span_columns('jobs') }}
    from {{ ref('fct_jobs') }} as jobs
    where started_at is not null
),

slices as (
    select
        reports.* exclude (file_id, observed_at, resolution_seconds),
        spans.account,
        spans.is_stale,
        spans.state = 'RESIZING' as was_resized,
        if(reports.tres = 'cpu', spans.cpu_count, spans.gpu_count) as held_count,
        epoch_us(reports.period_started_at) // 1000000 as first_second,
        epoch_us(reports.period_ended_at) // 1000000 as next_second,
        {{ elapsed_between('spans', 'first_second', 'next_second') }} as held_seconds,
        least(next_second, spans.end_second) - greatest(first_second, spans.start_second)
            as inside_seconds,
        -- sacct does not say on which side of the period's edge a job was suspended.
        if(
            inside_seconds between 1 and spans.span_seconds - 1,
            least(coalesce(spans.suspended_seconds, 0), inside_seconds), 0
        ) as unsure_seconds
    from reports
    inner join spans
        on
            reports.cluster = spans.cluster
            and epoch_us(reports.period_ended_at) // 1000000 > spans.start_second
            and epoch_us(reports.period_started_at) // 1000000
            -- sreport counts a runaway job for as long as nobody mends it.
            < if(spans.is_stale, 1::bigint << 40, spans.end_second)
),

counted as (
    select
        cluster,
        period_started_at,
        period_ended_at,
        tres,
        account,
        sum(held_count * held_seconds) as lake_seconds,
        sum(held_count * unsure_seconds) as suspension_seconds,
        count(*) filter (held_count is null or held_seconds is null) as unsized_job_count,
        bool_or(is_stale and held_count > 0) as has_stale_job,
        bool_or(was_resized and held_count > 0) as has_resized_job
    from slices
    group by all
),

compared as (
    select
        cluster,
        period_started_at,
        period_ended_at,
        tres,
        account,
        coalesce(sum(sreport_seconds), 0)::bigint as sreport_seconds,
        coalesce(sum(lake_seconds), 0)::bigint as lake_seconds,
        (coalesce(sum(rounding_seconds), 0) + coalesce(sum(suspension_seconds), 0))::bigint
            as tolerance_seconds,
        coalesce(sum(unsized_job_count), 0)::bigint as unsized_job_count,
        bool_or(has_stale_job) as has_stale_job,
        bool_or(has_resized_job) as has_resized_job
    from (
        select * from reported
        union all by name
        select * from counted
    ) as both_sides
    group by all
)

select
    cluster,
    period_started_at,
    period_ended_at,
    account,
    if(tres = 'cpu', 'cpu', 'gpu') as resource,
    sreport_seconds,
    lake_seconds,
    lake_seconds - sreport_seconds as difference_seconds,
    tolerance_seconds,
    abs(difference_seconds) <= tolerance_seconds as is_reconciled,
    case
        when is_reconciled then null
        when account is null and difference_seconds > 0 then 'no_association'
        when difference_seconds > 0 then 'sreport_behind'
        when unsized_job_count > 0 then 'unsized_jobs'
        when has_stale_job then 'runaway_job'
        when has_resized_job then 'resized_job'
        else 'missing_jobs_or_reservation'
    end as likely_cause,
    unsized_job_count
from compared
where sreport_seconds > 0 or lake_seconds > 0
order by cluster, period_started_at, period_ended_at, account, resource
