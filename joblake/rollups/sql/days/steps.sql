-- One row per device, producer and hour, with how long a sample stands for. That is the usual time
-- between the producer's samples of the device: in that hour if it has enough to tell, since the
-- rate can change, and else in that day.
with spacings as (
    select
        device_id,
        producer_id,
        {{ hour_of('bin') }} as hour,
        (last_us - first_us) // nullif(row_count - 1, 0) as inner_us,
        first_us - lag(last_us) over (partition by device_id, producer_id order by first_us)
            as outer_us
    from segments
),

by_day as (
    select
        device_id,
        producer_id,
        coalesce(quantile_disc(inner_us, 0.5), quantile_disc(outer_us, 0.5), 0) as day_us
    from spacings
    group by all
),

by_hour as (
    select
        device_id,
        producer_id,
        hour,
        if(count(inner_us) >= 3, quantile_disc(inner_us, 0.5), null) as hour_us
    from spacings
    group by all
)

select
    device_id,
    producer_id,
    hour,
    least(coalesce(hour_us, day_us), {{ longest_gap_seconds() }}000000)::bigint as step_us
from by_hour
inner join by_day using (device_id, producer_id)
