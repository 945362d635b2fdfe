-- One row per UTC day with NIC samples, link to a switch at that day's noon, and name by which
-- monitoring may know the link's node.
with days as (
    select
        day_start,
        make_timestamptz((day_start + 43200) * 1000000) as noon_at
    from {{ ref('stg_lake__sample_days') }}
    where sample_table = 'nic_samples'
)

select distinct
    days.day_start,
    coalesce(hosts.host, {{ short_host('links.node_name') }}) as host,
    links.cluster,
    links.device_name,
    links.switch_name,
    links.switch_kind
from {{ ref('int_switch_links') }} as links
inner join days on links.valid_from_at <= days.noon_at and links.valid_to_at > days.noon_at
left join {{ ref('int_hosts_named') }} as hosts
    on links.node_name = hosts.node_name and coalesce(links.cluster = hosts.cluster, true)
