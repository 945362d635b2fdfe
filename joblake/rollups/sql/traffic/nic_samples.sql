-- One row per NIC, producer and instant, with what it counted since the sample before.
{% set counter = "columns('^(?:sent|received)_(?:bytes$|packets|wait|pause|frames)')" %}
with counted as (
    select
        device_id,
        producer_id,
        sampled_us,
        given_nothing,
        lag(sampled_us) over in_time as last_us,
        {{ seconds_since_last() }} as gap_seconds,
        deduplicated.sent_bytes = 0 and deduplicated.received_bytes = 0 as is_uncabled,
        sent_bytes_per_second,
        received_bytes_per_second,
        {{ was_reset('deduplicated.sent_bytes') }} or {{ was_reset('deduplicated.received_bytes') }}
        or deduplicated.sent_packets_class_0
        < lag(deduplicated.sent_packets_class_0) over in_time // 2 as is_reset,
        -- Cassini's are wider than 32 bits, and a NIC's counters are reset together.
        {{ counter_increase(
            counter,
            "is_reset is not true and not regexp_matches(alias(" ~ counter ~ "), '_(class|size)_')"
        ) }}
    from deduplicated
    {{ in_time() }}
),

possible as (
    select
        * exclude (sent_bytes, received_bytes),
        {% for way in ways() %}
            if({{ way }}_bytes <= 1e12 * gap_seconds, {{ way }}_bytes, null)
                as given_{{ way }}_byte_count,
            list_sum(list_value({{ columns_matching(way ~ '_frames_size_.*') }}))
                as {{ way }}_frames,
            list_sum(list_value({{ columns_matching(way ~ '_packets_class_.') }}))
                as {{ way }}_by_class,
            coalesce({{ columns_matching(way ~ '_packets') }}, {{ way }}_by_class, {{ way }}_frames)
                as {{ way }}_any_packets,
            -- Classes pause at the same time, so the longest is all that is sure.
            greatest({{ columns_matching(way ~ '_pause_cycles_class_.') }}) as {{ way }}_cycles,
        {% endfor %}
        coalesce({{ columns_matching('sent_wait_ticks') }}) as sent_ticks,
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
            / (gap_seconds * 1e6) as {{ way }}_pause{% if not loop.last %},{% endif %}
        {% endfor %}
    from possible
    cross join site
)

select
    device_id,
    producer_id,
    sampled_us,
    if(coalesce(sent_bytes_per_second, received_bytes_per_second) is null, last_us, null)
        as since_us,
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
    ) as 'given_\1_count'  -- noqa: RF05
from paused
