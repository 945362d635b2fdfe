-- One row per NIC and minute, or per piece of a minute where a chunk ends in it. These rows are
-- stored, and belong to no job. Samplers need not be in step, so an interval's pause is spread over
-- the minutes that it covers.
with spread as (
    select
        device_id,
        sampled_us - given_interval_us as from_us,
        sampled_us,
        greatest(sent_pause_ratio, received_pause_ratio) as pause,
        unnest(range(
            greatest(from_us // 60000000, getvariable('day_start') // 60),
            (sampled_us - 1) // 60000000 + 1
        )) as minute
    from slotted
    where pause is not null and given_interval_us is not null
),

pieces as (
    select
        *,
        least(sampled_us, (minute + 1) * 60000000) - greatest(from_us, minute * 60000000)
            as piece_us
    from spread
)

select
    device_id,
    minute::integer as minute,
    (sum(piece_us) // 1000)::integer as watched_ms,
    (sum(piece_us * pause) // 1000000)::integer as paused_us,
    min(from_us) filter (pause >= {{ paused_from() }}) as first_us,
    max(sampled_us) filter (pause >= {{ paused_from() }}) as last_us
from pieces
group by device_id, minute
order by device_id, minute
