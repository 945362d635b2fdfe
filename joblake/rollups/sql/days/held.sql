-- One row per job and device allocated to it, with for how long and how that is known.
select
    holding_id,
    job_key,
    node_name,
    device_id,
    {{ weakest('attribution') }} as attribution,
    bool_or(is_shared) as is_shared,
    sum(to_second - from_second)::bigint as held_seconds
from claims
group by all
