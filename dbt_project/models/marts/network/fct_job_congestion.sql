select
    job_key,
    switch_name,
    switch_kind,
    make_timestamptz(hour * 3600000000) as hour_started_at,
    finding,
    {{ origin_of('finding') }} as origin,
    minute_count,
    make_timestamptz(first_minute * 60000000::bigint) as first_paused_at,
    make_timestamptz((last_minute + 1) * 60000000::bigint) as last_paused_at,
    held_back_us / 1e6 as held_back_seconds,
    node_count / minute_count as mean_node_count,
    paused_count / minute_count as mean_paused_node_count,
    pause_total / paused_count / 1e6 as pause_ratio,
    neighbour_count / minute_count as mean_neighbour_count,
    paused_neighbour_count / minute_count as mean_paused_neighbour_count,
    neighbour_pause_total / nullif(paused_neighbour_count, 0) / 1e6 as neighbour_pause_ratio
from {{ scoped_rollup('congestion') }}
order by job_key, switch_name, switch_kind, hour_started_at, finding
