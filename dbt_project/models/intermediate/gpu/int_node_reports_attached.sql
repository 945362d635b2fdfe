-- One row per report of the node collector, with its attempt; null if no dump has that.
-- A node knows only the raw id, which a requeued job keeps, so the hooks' times pick the attempt.
with reports as (
    select distinct
        file_id,
        record_number,
        id_block,
        cluster,
        node,
        job_id_raw,
        prolog_at,
        epilog_at,
        coalesce(prolog_at, epilog_at) as seen_at
    from ({{ scoped_records('stg_collector__gpus') }}) as gpus
),

named as (
    select
        reports.*,
        attempts.job_key,
        attempts.node_list,
        attempts.started_at,
        attempts.ended_at,
        attempts.clock_doubt_seconds + {{ clock_skew_seconds() }} as slack_seconds
    from reports
    inner join {{ ref('int_attempts_merged') }} as attempts
        on reports.id_block = attempts.id_block and reports.job_id_raw = attempts.job_id_raw
    where
        attempts.started_at is not null
        and (
            coalesce(attempts.cluster in (reports.cluster, 'default'), true)
            or list_contains(attempts.former_clusters, reports.cluster)
        )
),

nodes as (
    {{ nodes_of_lists('named') }}
),

candidates as (
    select
        named.*,
        case
            when named.prolog_at is not null
                then abs({{ seconds_between('named.started_at', 'named.prolog_at') }})
            else abs({{ seconds_between('named.ended_at', 'named.epilog_at') }})
        end as misfit_seconds
    from named
    left join nodes on named.node_list = nodes.node_list and named.node = nodes.node_name
    where
        (nodes.node_name is not null or named.node_list is null)
        and case
            when named.prolog_at is not null
                then {{ seconds_outside('named', 'named.prolog_at') }} <= named.slack_seconds
            -- An epilog waits for the job's last process, which can take an hour to die.
            else
                {{ seconds_between('named.ended_at', 'named.epilog_at') }}
                between -named.slack_seconds and 3600 + named.slack_seconds
        end
),

best_attempts as (
    select * from candidates
    qualify row_number() over (
        partition by file_id, record_number order by misfit_seconds, job_key
    ) = 1
),

-- An attempt runs once on a node. Another run is of an attempt that no dump has yet.
owners as (
    select
        file_id,
        record_number,
        job_key
    from best_attempts
    qualify seen_at = first_value(seen_at) over (
        partition by job_key, node, prolog_at is null order by misfit_seconds, seen_at
    )
)

select
    reports.*,
    owners.job_key
from reports
left join owners using (file_id, record_number)
