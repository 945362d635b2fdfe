-- One row per switch, minute in which a node on it paused, and node with counters then. A node
-- whose switch is unknown has a null one. It needs the day's `links` to switches.
with ports as (
    select distinct
        devices.device_id,
        devices.host,
        coalesce(links.cluster, devices.cluster, 'default') as cluster,
        links.switch_name,
        links.switch_kind
    from devices
    left join links
        on
            devices.host = links.host
            and coalesce(links.cluster in (devices.cluster, 'default'), true)
            and coalesce(
                links.device_name in (devices.device_name, split_part(devices.device_name, '.', 1)),
                true
            )
    -- What is said of a NIC beats what is said of its node.
    qualify rank() over (partition by devices.device_id order by links.device_name is null) = 1
),

switches as (
    select
        *,
        dense_rank() over (
            order by cluster, switch_name, if(switch_name is null, host, null)
        )::integer as switch_id
    from ports
),

suspects as (
    select distinct
        switch_id,
        minute
    from pauses
    inner join switches using (device_id)
    where first_us is not null
),

nic_minutes as (
    select
        switch_id,
        device_id,
        minute,
        least(sum(paused_us)::bigint * 1000 // greatest(sum(watched_ms), 1)::bigint, 1000000)
            as pause,
        sum(watched_ms) as watched,
        min(first_us) as first_us,
        max(last_us) as last_us
    from pauses
    inner join switches using (device_id)
    semi join suspects using (switch_id, minute)
    group by switch_id, device_id, minute
    having watched >= 15000
)

select
    switch_id,
    cluster,
    switch_name,
    switch_kind,
    minute,
    -- The node's most paused NIC on this switch stands for it.
    unnest(max({  -- noqa: AL03
        'pause': pause, 'device_id': device_id, 'first_us': first_us, 'last_us': last_us
    })),
    max(pause) >= {{ paused_from() }} as is_paused
from nic_minutes
inner join switches using (switch_id, device_id)
group by switch_id, cluster, switch_name, switch_kind, minute, host
