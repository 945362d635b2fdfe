-- One row per reading of a NIC, with its tallies of traffic.
select
    *,
    {% for way in ways() %}
        {% set is_last_way = loop.last %}
        {{ timed_tally(way ~ '_octets', 'given_' ~ way ~ '_byte_count') }},
        {{ timed_tally(way ~ '_packets', 'given_' ~ way ~ '_packet_count') }},
        {{ timed_tally(way ~ '_pause', way ~ '_pause_ratio * given_interval_us // 1000000') }},
        {% for size in frame_sizes() %}
            coalesce({{ columns_matching('given_' ~ way ~ '_frames_size_' ~ size ~ '_count') }})
                as tally_{{ way }}_{{ size }}{% if not (loop.last and is_last_way) %},{% endif %}
        {% endfor %}
    {% endfor %}
from slotted
