-- One row per attempt with samples of its NICs.
-- A node's Ethernet port for management would make any job's NICs look unbalanced.
with nics as (
    select * from {{ ref('int_job_nics') }}
    qualify rank() over (
        partition by job_key order by nic_kind <> 'slingshot', nic_kind <> 'infiniband', nic_kind
    ) = 1
),

traffic as (
    select
        job_key,
        nic_kind,
        count(*) as nic_count,
        count(distinct node_name) as node_count,
        {% for amount in ['sent', 'received', 'total'] %}
            try_cast(sum({{ amount }}_packet_count) as bigint) as {{ amount }}_packet_count,
            try_cast(sum({{ amount }}_bytes) as bigint) as {{ amount }}_bytes,
        {% endfor %}
        {% for way in ways() %}
            {{ exact_sum(way ~ '_bytes_per_second') }} as {{ way }}_bytes_per_second,
            {{ exact_sum(way ~ '_pause_seconds') }} as {{ way }}_pause_seconds,
        {% endfor %}
        {{ roughest_source('list(nics.throughput_source)') }} as throughput_source,
        {{ exact_sum('utilization_ratio') }} / count(*) as mean_utilization,
        count(utilization_ratio) = count(*) as has_utilization,
        max(utilization_ratio) as max_utilization_ratio,
        list_sort(list(packets_per_second) filter (packets_per_second is not null)) as packet_rates,
        list_sort(list(nics.sent_bytes_per_second + nics.received_bytes_per_second)) as byte_rates,
        max(pause_ratio) as max_pause_ratio,
        {{ exact_sum('coverage_ratio') }} / count(*) as nic_coverage,
        {{ exact_sum('pause_coverage_ratio') }} / count(*) as pause_coverage,
        max(pause_coverage_ratio) as watched_ratio,
        max(pause_ratio * pause_coverage_ratio) as worst_nic_ratio,
        sum(reset_count)::bigint as reset_count,
        bool_or(is_shared) as is_shared
    from nics
    group by job_key, nic_kind
),

findings as (
    select
        job_key,
        finding,
        {{ origin_of('finding') }} as origin,
        sum(held_back_us) as finding_us,
        sum(finding_us) over (partition by job_key, origin) as origin_us
    from {{ scoped_rollup('congestion') }}
    group by job_key, finding
),

congestion as (
    select
        job_key,
        sum(finding_us) / 1e6 as held_back_seconds,
        sum(finding_us) filter (origin = 'job') / 1e6 as job_seconds,
        sum(finding_us) filter (origin = 'switch') / 1e6 as switch_seconds,
        arg_max(finding, (origin_us, origin = 'switch', finding_us, finding)) as finding
    from findings
    group by job_key
),

judged as (
    select
        traffic.*,
        congestion.* exclude (job_key),
        traffic.node_count / greatest(attempts.node_count, traffic.node_count) as node_coverage,
        if(traffic.pause_coverage is null, null, 0) as none_seconds,
        coalesce(congestion.held_back_seconds, none_seconds)
        / nullif(traffic.watched_ratio * {{ span_seconds('attempts') }}, 0) as judged_ratio,
        -- The minutes at a job's edges are not judged, which would flatter a short one.
        {{ capped_ratio(
            'greatest(judged_ratio * traffic.watched_ratio, traffic.worst_nic_ratio)',
            'traffic.watched_ratio'
        ) }} as held_back_ratio,
        coalesce(traffic.packet_rates, traffic.byte_rates) as rates,
        case
            when judged_ratio >= 0.005 then congestion.finding
            when traffic.pause_coverage is null then 'no_pause_counters'
            when traffic.pause_coverage * node_coverage < 0.5 then 'little_coverage'
            -- Its NICs paused, but in no minute that could be judged.
            when held_back_ratio >= 0.01 then 'too_short'
            else 'little_pause'
        end as congestion_finding
    from traffic
    inner join {{ scoped('int_jobs') }} as attempts using (job_key)
    left join congestion using (job_key)
)

select
    job_key,
    nic_kind,
    nic_count,
    sent_packet_count,
    received_packet_count,
    total_packet_count,
    sent_bytes,
    received_bytes,
    total_bytes,
    sent_bytes_per_second,
    received_bytes_per_second,
    throughput_source,
    if(has_utilization, mean_utilization, null) as utilization_ratio,
    if(has_utilization, max_utilization_ratio, null) as max_utilization_ratio,
    case
        when list_count(rates) > 1 and list_max(rates) > 0
            then round(1 - list_avg(rates) / list_max(rates), 9)
    end as imbalance_ratio,
    sent_pause_seconds,
    received_pause_seconds,
    max_pause_ratio,
    held_back_ratio,
    coalesce(job_seconds, none_seconds) as held_back_by_job_seconds,
    coalesce(switch_seconds, none_seconds) as held_back_by_switch_seconds,
    if(congestion_finding = 'little_pause', 'none', {{ origin_of('congestion_finding') }})
        as congestion_origin,
    congestion_finding,
    nic_coverage * node_coverage as coverage_ratio,
    pause_coverage * node_coverage as pause_coverage_ratio,
    reset_count,
    is_shared
from judged
