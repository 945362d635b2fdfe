-- One row per period, cluster and resource that sreport reported on, naming the best report.
-- Today's report is pulled again as the day grows, and then replaces the shorter one.
with reports as (
    select
        usage.file_id,
        usage.cluster,
        usage.period_started_at,
        usage.period_ended_at,
        usage.tres,
        files.is_pulled,
        files.observed_at,
        min(usage.resolution_seconds) as resolution_seconds
    from {{ ref('stg_slurm__usage') }} as usage
    inner join {{ ref('stg_lake__files') }} as files on usage.file_id = files.file_id
    where
        usage.tres in ('cpu', 'gres/gpu')
        and coalesce(usage.period_started_at <= files.latest_possible_at, true)
    group by all
),

current_reports as (
    select * from reports
    qualify not is_pulled or (
        rank() over (
            partition by cluster, period_started_at, is_pulled
            order by period_ended_at desc, observed_at desc
        ) = 1
        -- So does it replace the report of a single hour.
        and period_ended_at > coalesce(max(period_ended_at) over (
            partition by cluster, is_pulled order by period_started_at
            range between unbounded preceding and interval 1 second preceding
        ), '-infinity')
    )
)

select * exclude (is_pulled) from current_reports
qualify row_number() over (
    partition by cluster, period_started_at, period_ended_at, tres
    order by coalesce(resolution_seconds, 1) asc, observed_at desc, file_id asc
) = 1
