{# Where a day's pauses came from, minute by minute. It needs the day's `links` to switches. #}

{# Scaled. A node pauses in a minute if one of its NICs is paused for this share of it. #}
{% macro paused_from() -%}
    10000
{%- endmacro %}

{# Pieces of each NIC's minutes. They are kept, and are of no job. Samplers need not be in step,
   so an interval's pause is spread over the minutes that it covers. #}
{% macro rollup_pauses() %}
with spread as (
    select
        device_id,
        sampled_us - given_interval_us as from_us,
        sampled_us,
        greatest(sent_pause_ratio, received_pause_ratio) as pause,
        unnest(range(
            greatest(from_us // 60000000, getvariable('day_start') // 60),
            (sampled_us - 1) // 60000000 + 1
        )) as minute
    from slotted
    where pause is not null and given_interval_us is not null
),

pieces as (
    select
        *,
        least(sampled_us, (minute + 1) * 60000000) - greatest(from_us, minute * 60000000) as piece_us
    from spread
)

select
    device_id,
    minute::integer as minute,
    (sum(piece_us) // 1000)::integer as watched_ms,
    (sum(piece_us * pause) // 1000000)::integer as paused_us,
    min(from_us) filter (pause >= {{ paused_from() }}) as first_us,
    max(sampled_us) filter (pause >= {{ paused_from() }}) as last_us
from pieces
group by device_id, minute
order by device_id, minute
{% endmacro %}

{# One row per switch, minute in which a node on it paused, and node with counters then. A node
   whose switch is unknown has a null one. #}
{% macro rollup_node_minutes() %}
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
            and coalesce(links.device_name in (devices.device_name, split_part(devices.device_name, '.', 1)), true)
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
    select distinct switch_id, minute
    from pauses
    inner join switches using (device_id)
    where first_us is not null
),

nic_minutes as (
    select
        switch_id,
        device_id,
        minute,
        least(sum(paused_us)::bigint * 1000 // greatest(sum(watched_ms), 1)::bigint, 1000000) as pause,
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
    unnest(max({'pause': pause, 'device_id': device_id, 'first_us': first_us, 'last_us': last_us})),
    max(pause) >= {{ paused_from() }} as is_paused
from nic_minutes
inner join switches using (switch_id, device_id)
group by switch_id, cluster, switch_name, switch_kind, minute, host
{% endmacro %}

{% macro stays() -%}
    select
        job_key,
        party,
        device_id,
        bool_or(is_shared) as is_shared,
        min(earliest_us) as from_us,
        max(to_second) * 1000000 as to_us
    from claims
    inner join (select distinct job_key, party from holdings) as parties using (job_key)
    group by all
{%- endmacro %}

{% macro node_sums() -%}
    count(*) as node_count,
    count(*) filter (is_paused) as paused_count,
    coalesce(sum(pause) filter (is_paused), 0)::bigint as pause_total
{%- endmacro %}

{# Whether the nodes of `whole` that are not `part`'s pause as `part`'s do: at least half of them,
   and at least a tenth as much. #}
{% macro others_pause_too(whole, part) -%}
    (
        {{ whole }}.paused_count > {{ part }}.paused_count
        and 2 * ({{ whole }}.paused_count - {{ part }}.paused_count)
        >= {{ whole }}.node_count - {{ part }}.node_count
        and 10 * ({{ whole }}.pause_total - {{ part }}.pause_total) * {{ part }}.paused_count
        >= {{ part }}.pause_total * ({{ whole }}.paused_count - {{ part }}.paused_count)
    )
{%- endmacro %}

{# One row per job, switch, hour and finding. #}
{% macro rollup_congestion() %}
with whole as (
    select switch_id, minute, {{ node_sums() }} from node_minutes group by all
),

by_job as (
    select
        stays.job_key,
        stays.party,
        switch_id,
        switch_name,
        switch_kind,
        minute,
        {{ node_sums() }},
        bool_or(stays.is_shared and is_paused) as is_shared,
        -- A pause that was counted across the job's start or end may be another job's.
        max(pause) filter (is_paused and first_us >= stays.from_us and last_us <= stays.to_us)
            as worst_pause
    from node_minutes
    inner join ({{ stays() }}) as stays
        on
            node_minutes.device_id = stays.device_id
            and minute * 60000000::bigint + 30000000 between stays.from_us and stays.to_us - 1
    group by all
),

own as (
    select * replace (
        {% for amount in ['node_count', 'paused_count', 'pause_total'] %}
            sum({{ amount }}) over (partition by party, switch_id, minute) as {{ amount }},
        {% endfor %}
    )
    from by_job
    qualify worst_pause is not null
),

judged as (
    select
        own.*,
        whole.node_count - own.node_count as neighbour_count,
        whole.paused_count - own.paused_count as paused_neighbour_count,
        whole.pause_total - own.pause_total as neighbour_pause_total,
        case
            when own.switch_name is null then 'no_topology'
            when neighbour_count <= 0 then 'no_neighbours'
            when {{ others_pause_too('whole', 'own') }} then 'neighbours_pause'
            when
                4 * paused_neighbour_count > neighbour_count
                and 10 * neighbour_pause_total * own.paused_count
                >= own.pause_total * paused_neighbour_count then 'some_neighbours_pause'
            when own.is_shared then 'shared_node'
            else 'neighbours_quiet'
        end as finding
    from own
    inner join whole using (switch_id, minute)
),

-- A minute counts once for a job. A congested switch also makes its nodes on others wait.
ranked as (
    select
        *,
        row_number() over (
            partition by job_key, minute
            order by finding = 'neighbours_pause' desc, worst_pause desc, switch_name, finding
        ) = 1 as is_decisive,
        max(worst_pause) over (partition by job_key, minute) as job_pause
    from judged
)

select
    job_key,
    switch_name,
    switch_kind,
    minute // 60 as hour,
    finding,
    count(*) as minute_count,
    min(minute) as first_minute,
    max(minute) as last_minute,
    coalesce(sum(job_pause * 60) filter (is_decisive), 0)::bigint as held_back_us,
    {% for amount in [
        'node_count', 'paused_count', 'pause_total', 'neighbour_count', 'paused_neighbour_count',
        'neighbour_pause_total',
    ] %}
        sum({{ amount }})::bigint as {{ amount }},
    {% endfor %}
from ranked
group by all
{% endmacro %}

{# One row per switch and hour. A switch is congested when the job or idle node with the most
   pausing nodes would find the others pausing too. #}
{% macro rollup_switch_hours() %}
with parties as (
    select
        node_minutes.*,
        min(coalesce(stays.party, node_minutes.device_id::varchar)) as party,
        bool_or(first_us >= stays.from_us and last_us <= stays.to_us) as is_within
    from node_minutes
    left join ({{ stays() }}) as stays
        on
            node_minutes.device_id = stays.device_id
            and coalesce(first_us, minute * 60000000::bigint) < stays.to_us
            and coalesce(last_us, (minute + 1) * 60000000::bigint) > stays.from_us
    where switch_name is not null
    group by all
    -- Across a job's start or end, one job's nodes would look like several parties.
    having is_within is not false
),

largest as (
    select switch_id, minute, party, {{ node_sums() }}
    from parties
    group by switch_id, minute, party
    qualify row_number() over (
        partition by switch_id, minute order by paused_count desc, pause_total desc, party
    ) = 1
),

whole as (
    select switch_id, cluster, switch_name, switch_kind, minute, {{ node_sums() }}
    from parties
    group by all
)

select
    cluster,
    switch_name,
    switch_kind,
    minute // 60 as hour,
    count(*) as minute_count,
    max(whole.node_count) as node_count,
    max(whole.paused_count) as most_paused_count,
    sum(whole.paused_count)::bigint as paused_count,
    sum(whole.pause_total)::bigint as pause_total
from whole
inner join largest using (switch_id, minute)
where {{ others_pause_too('whole', 'largest') }}
group by all
{% endmacro %}
