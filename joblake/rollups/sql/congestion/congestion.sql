-- One row per job, switch, hour and finding.
with stays as (
    {{ job_nics() }}
),

whole as (
    select
        switch_id,
        minute,
        {{ node_sums() }}
    from node_minutes
    group by all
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
    inner join stays
        on
            node_minutes.device_id = stays.device_id
            and minute * 60000000::bigint + 30000000 between stays.from_us and stays.to_us - 1
    group by all
),

own as (
    select
        * replace (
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
            order by
                finding = 'neighbours_pause' desc, worst_pause desc, switch_name asc, finding asc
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
        sum({{ amount }})::bigint as {{ amount }}{% if not loop.last %},{% endif %}
    {% endfor %}
from ranked
group by all
