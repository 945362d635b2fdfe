-- One row per device, producer and instant, as in `deduplicated`, for a producer that reads a
-- device's metrics one after another within a second.
{% set metric = 'columns(* exclude (device_id, producer_id, sampled_us))' %}
select
    device_id,
    producer_id,
    sampled_us,
    max({{ metric }})
from (
    select
        * exclude (sampled_us),
        if(greatest(unpack(count({{ metric }}) over own)) > 1, sampled_us, min(sampled_us) over own)
            as sampled_us
    from (
        select
            device_id,
            producer_id,
            sampled_us,
            max({{ metric }})
        from tagged
        group by all
    ) as instants
    window own as (partition by device_id, producer_id, instants.sampled_us // 1000000)
) as moved
group by all
