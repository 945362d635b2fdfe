-- One row per segment and job that it counts for.
select
    claims.holding_id,
    {{ sample_us() }} as step_us,
    segments.*
from segments
inner join claims
    on segments.slot_id = claims.slot_id and coalesce(segments.since_us >= claims.earliest_us, true)
{{ join_steps() }}
