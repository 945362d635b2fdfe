with counted as (
    select
        job_key,
        {% for way in ways() %}
            [
                {% for size in frame_sizes() %}
                    sum(tally_{{ way }}_{{ size }}::hugeint),
                {% endfor %}
            ] as {{ way }},
        {% endfor %}
        list_sum([sum(tally_sent_packets::hugeint), sum(tally_received_packets::hugeint)])
            as packet_count,
        bool_or(is_shared) as is_shared
    from {{ scoped_rollup('traffic') }}
    where metric_prefix = 'slingshot_'
    group by job_key
),

sizes as (
    select
        job_key,
        unnest({{ frame_sizes().values() | map('first') | list }})::bigint as from_bytes,
        unnest({{ (frame_sizes().values() | map('last') | list)[:-1] }})::bigint as to_bytes,
        try_cast(unnest(sent) as bigint) as sent_packet_count,
        try_cast(unnest(received) as bigint) as received_packet_count,
        -- A site may record only some of the sizes.
        greatest(list_sum(sent || received), packet_count) as whole,
        is_shared
    from counted
    where list_sum(sent || received) > 0
)

select
    * exclude (whole),
    {{ ratio('list_sum([sent_packet_count, received_packet_count])', 'whole') }} as packet_ratio
from sizes
where coalesce(sent_packet_count, received_packet_count) is not null
order by job_key, from_bytes
