-- One row per attempt and metric, per node of it and per device of that, with the device-time that
-- full coverage would be.
select
    stats.* exclude (is_shared),
    -- A whole card's samples are not those of the slice that an attempt held.
    stats.is_shared or (stats.scope = 'gpu' and not stats.is_mig and attempts.mig_slice_count > 0)
        as is_shared,
    {{ span_seconds('attempts') }} as span_seconds,
    attempts.node_count as held_node_count,
    case stats.scope
        when 'gpu' then nullif(attempts.gpu_count, 0)
        when 'core' then attempts.cpu_count
    end as held_count,
    case
        when stats.device_name is not null then 1
        when stats.node_name is not null then least(stats.device_count, held_count)
        else coalesce(
            held_count,
            stats.device_count * greatest(attempts.node_count / stats.node_count, 1)
        )
    end as expected_device_count
from {{ scoped_rollup('statistics') }} as stats
inner join {{ scoped('int_jobs') }} as attempts on stats.job_key = attempts.job_key
