{# From readings to their sums by device, slot and five minutes. #}

{# Equality on the hour makes this a hash join, many times faster than one on the range alone. #}
{% macro rollup_slotted() %}
select
    chosen.* replace (if(since_us < slots.from_second * 1000000, since_us, null) as since_us),
    sampled_us - chosen.since_us as given_interval_us,
    slots.slot_id
from counted_once as chosen
inner join (
    select
        slot_id, device_id, from_second, to_second,
        unnest(range(
            greatest(from_second, getvariable('chunk_start')) // 3600,
            (least(to_second, getvariable('chunk_end')) - 1) // 3600 + 1
        )) as hour
    from slots
) as slots
    on
        chosen.device_id = slots.device_id
        and chosen.sampled_us // 3600000000 = slots.hour
        and chosen.sampled_us >= slots.from_second * 1000000
        and chosen.sampled_us < slots.to_second * 1000000
{% endmacro %}

{% macro rollup_tallied() %}select *, null::bigint as tally_nothing from slotted{% endmacro %}

{# The durable sums of a device's five minutes, in pieces where a slot ends inside them.
   `since_us` is set for a rate whose interval began before its slot. #}
{% macro rollup_segments() %}
{% set metric = each_with_a_unit() %}
select
    device_id,
    producer_id,
    slot_id,
    {{ bin_of('sampled_us') }} as bin,
    since_us,
    count(*)::integer as row_count,
    min(sampled_us) as first_us,
    max(sampled_us) as last_us,
    count(*) filter (load_ratio < {{ idle_below() }})::integer as idle_count,
    count(*) filter (is_reset)::integer as reset_count,
    sum(columns('^tally_'))::bigint,
    struct_pack(
        n := count({{ metric }})::integer,
        low := min({{ metric }}),
        high := max({{ metric }}),
        total := sum({{ metric }})::decimal(38, 0),
        squares := sum({{ metric }}::hugeint * {{ metric }})::decimal(38, 0)
    )
from tallied
group by device_id, producer_id, slot_id, bin, since_us
{% endmacro %}

{% macro rollup_metrics() %}
select column_name
from (describe select {{ each_with_a_unit() }} from slotted)
{% endmacro %}

{# Each slot's histogram of one metric. Grouping is three times faster than histogram(). #}
{% macro rollup_classes() %}
{% set metric = "getvariable('metric')" %}
select slot_id, since_us, {{ metric }} as name, list(class) as classes, list(class_count) as counts
from (
    select slot_id, since_us, {{ class_of(metric, 'value') }} as class, count(*)::integer as class_count
    from (select slot_id, since_us, columns([{{ metric }}]) as value from slotted) as one_metric
    where value is not null
    group by all
) as counted
group by slot_id, since_us
{% endmacro %}

{# Once a day's samples are gone, a job gets the stored segments that lie wholly inside its run. #}
{% macro rollup_reslotted() %}
select
    stored.* replace (slots.slot_id as slot_id, least(stored.since_us, stored.first_us) as since_us)
from stored_segments as stored
inner join slots
    on
        stored.device_id = slots.device_id
        and stored.last_us >= slots.from_second * 1000000
        and stored.last_us < slots.to_second * 1000000
{% endmacro %}
