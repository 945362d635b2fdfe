-- One row per switch and hour. A switch is congested when the job or idle node with the most
-- pausing nodes would find the others pausing too.
with stays as (
    {{ job_nics() }}
),

parties as (
    select
        node_minutes.*,
        min(coalesce(stays.party, node_minutes.device_id::varchar)) as party,
        bool_or(first_us >= stays.from_us and last_us <= stays.to_us) as is_within
    from node_minutes
    left join stays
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
    select
        switch_id,
        minute,
        party,
        {{ node_sums() }}
    from parties
    group by switch_id, minute, party
    qualify row_number() over (
        partition by switch_id, minute order by paused_count desc, pause_total desc, party asc
    ) = 1
),

whole as (
    select
        switch_id,
        cluster,
        switch_name,
        switch_kind,
        minute,
        {{ node_sums() }}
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
