-- One row per slot and job that it counts for. It needs the day's `segments`.
with offered as (
    select
        slot_id,
        device_id,
        from_second,
        to_second,
        unnest(claims, recursive := true)  -- noqa: AL03
    from slots
),

loads as (
    select
        offered.job_key,
        offered.node_name,
        offered.device_id,
        offered.held_count,
        devices.is_lesser_twin,
        -- Where nothing says how its devices were spread, a job's nodes are taken together.
        if(offered.is_spread_assumed, null, offered.node_name) as pool,
        coalesce(sum(segments.load_ratio.total), 0) as total,
        coalesce(sum(segments.load_ratio.n), 0) as n
    from offered
    inner join devices on offered.device_id = devices.device_id
    left join segments on offered.slot_id = segments.slot_id
    where offered.attribution = 'only_job' and devices.scope <> 'node'
    group by all
),

-- Nobody else was on the node, so any work on its cards or cores was this job's. A device whose
-- load went largely unread may have been the busy one, so it comes before those seen to be idle.
compared as (
    select
        *,
        n < 0.8 * max(n) over (partition by job_key, node_name, is_lesser_twin) as is_patchy
    from loads
),

placed as (
    select
        *,
        row_number() over (
            partition by job_key, node_name, is_lesser_twin
            order by total desc, is_patchy desc, device_id asc
        ) <= held_count as is_in_even_share
    from compared
),

busiest as (
    select
        job_key,
        node_name,
        device_id
    from placed
    window same_pool as (partition by job_key, pool, is_lesser_twin)
    qualify
        row_number() over (
            same_pool order by total desc, is_in_even_share desc, is_patchy desc, device_id asc
        ) <= count(*) filter (is_in_even_share) over same_pool
        and (
            n > 0
            or bool_and(is_in_even_share) over (partition by job_key, node_name, is_lesser_twin)
        )
)

select
    offered.* exclude (start_second, held_count, is_spread_assumed),
    dense_rank() over (order by job_key, node_name, device_id)::integer as holding_id,
    -- A rate counts only if all of its interval does.
    start_second * 1000000 as earliest_us
from offered
inner join devices using (device_id)
where
    attribution <> 'only_job' or devices.scope = 'node'
    or (job_key, node_name, device_id) in (select (job_key, node_name, device_id) from busiest)
