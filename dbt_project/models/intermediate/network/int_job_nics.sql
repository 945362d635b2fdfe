-- One row per attempt and NIC.
with summed as (
    select
        job_key,
        node_name,
        device_name,
        rtrim(metric_prefix, '_') as nic_kind,
        bool_or(is_shared) as is_shared,
        {% for name in traffic_tallies() %}
            sum(tally_{{ name }}::hugeint) as {{ name }}_sum,
        {% endfor %}
        sum(reset_count)::bigint as reset_count
    from {{ scoped_rollup('traffic') }}
    group by job_key, node_name, device_name, metric_prefix
),

sourced as (
    select
        *,
        {% for way in ways() %}
            list_sum([
                {% for size in frame_sizes() %}
                    {{ way }}_{{ size }}_sum,
                {% endfor %}
            ]) as {{ way }}_frames,
            case
                when {{ way }}_octets_sum is not null then 'octets'
                -- A site may record only some of the sizes.
                when {{ way }}_frames >= 0.8 * {{ way }}_packets_sum then 'packet_sizes'
                when {{ way }}_packets_sum is not null then 'assumed_8192'
            end as {{ way }}_source,
            case {{ way }}_source
                when 'octets' then {{ way }}_octets_sum
                when 'assumed_8192' then {{ way }}_packets_sum * 8192
                else list_sum([
                    {% for size, (least, most) in frame_sizes().items() %}
                        {{ way }}_{{ size }}_sum * {{ least + most }},
                    {% endfor %}
                ]) // 2
            end as {{ way }}_bytes,
            coalesce({{ way }}_octets_us_sum, {{ way }}_packets_us_sum) as {{ way }}_us,
        {% endfor %}
        greatest(sent_pause_us_sum, received_pause_us_sum) as pause_watched_us
    from summed
)

select
    nics.job_key,
    nics.node_name,
    nics.device_name,
    nics.nic_kind,
    {% for way in ways() %}
        try_cast(nics.{{ way }}_packets_sum as bigint) as {{ way }}_packet_count,
        try_cast(nics.{{ way }}_bytes as bigint) as {{ way }}_bytes,
        1e6 * {{ ratio('nics.' ~ way ~ '_bytes', 'nics.' ~ way ~ '_us') }}
            as {{ way }}_bytes_per_second,
        nics.{{ way }}_pause_sum / 1e6 as {{ way }}_pause_seconds,
    {% endfor %}
    try_cast(nics.sent_packets_sum + nics.received_packets_sum as bigint) as total_packet_count,
    try_cast(nics.sent_bytes + nics.received_bytes as bigint) as total_bytes,
    1e6 * (
        {{ ratio('nics.sent_packets_sum', 'nics.sent_packets_us_sum') }}
        + {{ ratio('nics.received_packets_sum', 'nics.received_packets_us_sum') }}
    ) as packets_per_second,
    {{ roughest_source('[nics.sent_source, nics.received_source]') }} as throughput_source,
    125e6::double * case
        when nics.nic_kind in ('slingshot', 'infiniband')
            then coalesce(
                of_partition.link_gbps, of_cluster.link_gbps,
                if(nics.nic_kind = 'slingshot', lake.slingshot_gbps, null)
            )
    end as link_bytes_per_second,
    -- More than the link can carry means that its speed, or the packets' size, is not as assumed.
    list_filter(
        [greatest(sent_bytes_per_second, received_bytes_per_second) / link_bytes_per_second],
        lambda share: share <= 1
    )[1] as utilization_ratio,
    greatest(
        {{ ratio('nics.sent_pause_sum', 'nics.sent_pause_us_sum') }},
        {{ ratio('nics.received_pause_sum', 'nics.received_pause_us_sum') }}
    ) as pause_ratio,
    {{ capped_ratio(
        'greatest(nics.sent_us, nics.received_us, nics.pause_watched_us) / 1e6',
        span_seconds('attempts')
    ) }} as coverage_ratio,
    {{ capped_ratio('nics.pause_watched_us / 1e6', span_seconds('attempts')) }}
        as pause_coverage_ratio,
    nics.reset_count,
    nics.is_shared
from sourced as nics
inner join {{ scoped('int_jobs') }} as attempts on nics.job_key = attempts.job_key
cross join {{ source('settings', 'lake') }} as lake
left join {{ source('settings', 'clusters') }} as of_cluster
    on attempts.cluster = of_cluster.cluster and of_cluster.partition_name is null
left join {{ source('settings', 'clusters') }} as of_partition
    on
        attempts.cluster = of_partition.cluster
        and attempts.partition_name = of_partition.partition_name
where coalesce(nics.sent_us, nics.received_us, nics.pause_watched_us) is not null
