-- One row per segment: the stored sums of a device's five minutes from one producer, in pieces
-- where a slot ends inside them. `since_us` is set for a rate whose interval began before its slot.
{% set metric = metric_columns() %}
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
