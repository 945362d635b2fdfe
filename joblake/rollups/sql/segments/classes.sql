-- One row per slot and `since_us`, with its histogram of one metric. Grouping is three times faster
-- than histogram().
{% set metric = "getvariable('metric')" %}
select
    slot_id,
    since_us,
    {{ metric }} as name,
    list(class) as classes,
    list(class_count) as counts
from (
    select
        slot_id,
        since_us,
        {{ class_of(metric, 'value') }} as class,
        count(*)::integer as class_count
    from (select slot_id, since_us, columns([{{ metric }}]) as value from slotted) as one_metric
    where value is not null
    group by all
) as counted
group by slot_id, since_us
