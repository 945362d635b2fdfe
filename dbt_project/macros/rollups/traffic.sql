{# What each NIC counted between two samples. #}

{% macro ways() -%}
    {{ return(['sent', 'received']) }}
{%- endmacro %}

{# Cassini's classes of frame, with the least and most bytes of each. The last is open, and is
   taken to end at the usual largest jumbo frame. #}
{% macro frame_sizes() -%}
    {{ return({
        '27': (27, 27), '35': (35, 35), '36_to_63': (36, 63), '64': (64, 64),
        '65_to_127': (65, 127), '128_to_255': (128, 255), '256_to_511': (256, 511),
        '512_to_1023': (512, 1023), '1024_to_2047': (1024, 2047), '2048_to_4095': (2048, 4095),
        '4096_to_8191': (4096, 8191), '8192_to_max': (8192, 9216),
    }) }}
{%- endmacro %}

{% macro rollup_nic_samples() %}
{% set counter = "columns('^(?:sent|received)_(?:bytes$|packets|wait|pause|frames)')" %}
with counted as (
    select
        device_id,
        producer_id,
        sampled_us,
        given_nothing,
        lag(sampled_us) over in_time as last_us,
        {{ seconds_since_last() }} as gap_seconds,
        merged.sent_bytes = 0 and merged.received_bytes = 0 as is_uncabled,
        sent_bytes_per_second,
        received_bytes_per_second,
        {{ was_reset('merged.sent_bytes') }} or {{ was_reset('merged.received_bytes') }}
        or merged.sent_packets_class_0 < lag(merged.sent_packets_class_0) over in_time // 2 as is_reset,
        -- Cassini's are wider than 32 bits, and a NIC's counters are reset together.
        {{ counted_by(
            counter, "is_reset is not true and not regexp_matches(alias(" ~ counter ~ "), '_(class|size)_')"
        ) }}
    from merged
    {{ in_time() }}
),

possible as (
    select
        * exclude (sent_bytes, received_bytes),
        {% for way in ways() %}
            if({{ way }}_bytes <= 1e12 * gap_seconds, {{ way }}_bytes, null) as given_{{ way }}_byte_count,
            list_sum(list_value({{ those_present(way ~ '_frames_size_.*') }})) as {{ way }}_frames,
            list_sum(list_value({{ those_present(way ~ '_packets_class_.') }})) as {{ way }}_by_class,
            coalesce({{ those_present(way ~ '_packets') }}, {{ way }}_by_class, {{ way }}_frames)
                as {{ way }}_any_packets,
            -- Classes pause at the same time, so the longest is all that is sure.
            greatest({{ those_present(way ~ '_pause_cycles_class_.') }}) as {{ way }}_cycles,
        {% endfor %}
        coalesce({{ those_present('sent_wait_ticks') }}) as sent_ticks,
        null::bigint as received_ticks
    from counted
    -- A port that has carried nothing since its node booted is no NIC that a job could have used.
    where is_uncabled is not true
),

paused as (
    select
        *,
        {% for way in ways() %}
            coalesce({{ way }}_cycles * pause_cycle_us, {{ way }}_ticks * wait_tick_us)
            / (gap_seconds * 1e6) as {{ way }}_pause,
        {% endfor %}
    from possible
    cross join site
)

select
    device_id,
    producer_id,
    sampled_us,
    if(coalesce(sent_bytes_per_second, received_bytes_per_second) is null, last_us, null) as since_us,
    is_reset,
    given_nothing,
    null::double as load_ratio,
    {% for way in ways() %}
        coalesce(paused.{{ way }}_bytes_per_second, given_{{ way }}_byte_count / gap_seconds)
            as {{ way }}_bytes_per_second,
        -- A sample's time is a little off the moment at which its counters were read.
        if({{ way }}_pause <= 1.5, least({{ way }}_pause, 1), null) as {{ way }}_pause_ratio,
        given_{{ way }}_byte_count,
        if({{ way }}_any_packets <= 1e11 * gap_seconds, {{ way }}_any_packets, null)
            as given_{{ way }}_packet_count,
    {% endfor %}
    if(
        coalesce(greatest(sent_frames, received_frames), 0) <= 1e11 * gap_seconds,
        columns('^(given_nothing|.*_frames_size_.*)$'), null
    ) as 'given_\1_count'
from paused
{% endmacro %}

{# An amount, and the time over which it was counted. #}
{% macro timed_tally(name, amount) -%}
    if(given_interval_us is null, null, {{ amount }}) as tally_{{ name }},
    if(tally_{{ name }} is null, null, given_interval_us) as tally_{{ name }}_us
{%- endmacro %}

{% macro rollup_nic_samples_tallied() %}
select
    *,
    {% for way in ways() %}
        {{ timed_tally(way ~ '_octets', 'given_' ~ way ~ '_byte_count') }},
        {{ timed_tally(way ~ '_packets', 'given_' ~ way ~ '_packet_count') }},
        {{ timed_tally(way ~ '_pause', way ~ '_pause_ratio * given_interval_us // 1000000') }},
        {% for size in frame_sizes() %}
            coalesce({{ those_present('given_' ~ way ~ '_frames_size_' ~ size ~ '_count') }})
                as tally_{{ way }}_{{ size }},
        {% endfor %}
    {% endfor %}
from slotted
{% endmacro %}

{% macro traffic_tallies() -%}
    {% set names = [] %}
    {% for way in ways() %}
        {% for amount in ['octets', 'packets', 'pause'] %}
            {% do names.extend([way ~ '_' ~ amount, way ~ '_' ~ amount ~ '_us']) %}
        {% endfor %}
        {% for size in frame_sizes() %}{% do names.append(way ~ '_' ~ size) %}{% endfor %}
    {% endfor %}
    {{ return(names) }}
{%- endmacro %}
