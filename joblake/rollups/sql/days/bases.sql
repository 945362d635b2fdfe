-- One row per job, with a hash that stays the same for as long as its samples of this day do.
select
    job_key,
    md5(list_sort(list(
        (device_id, node_name, from_second, to_second, earliest_us, attribution, is_shared)
    ))::varchar || coalesce(
        (
            list((device_id, from_second, reason) order by slot_id) filter (reason is not null)
        )::varchar,
        ''
    )) as basis
from claims
left join distrusted using (slot_id)
group by job_key
