-- One row per job, five minutes and metric, over the means of its devices.
{% set shown =
    "columns('^(load_ratio|power_watts|.*memory_(used_)?bytes"
    ~ "|.*(read|written|sent|received)_(bytes_per_second|pause_ratio)|busy_cpus)$')"
%}
with means as (
    select
        holding_id,
        bin,
        (sum({{ shown }}['total'])::hugeint // nullif(sum({{ shown }}['n']), 0))::bigint
    from claimed
    group by holding_id, bin
),

wide as (
    select
        held.job_key,
        devices.scope,
        devices.metric_prefix,
        means.bin,
        struct_pack(
            n := count(columns(means.* exclude (holding_id, bin))),
            low := min(columns(means.* exclude (holding_id, bin))),
            high := max(columns(means.* exclude (holding_id, bin))),
            total := sum(columns(means.* exclude (holding_id, bin)))::decimal(38, 0)
        )
    from means
    inner join held on means.holding_id = held.holding_id
    inner join devices on held.device_id = devices.device_id
    group by held.job_key, devices.scope, devices.metric_prefix, means.bin
)

select
    job_key,
    {{ metric_name('name') }} as metric,
    bin,
    unnest(sums)  -- noqa: AL03
from (
    unpivot wide on columns(* exclude (job_key, scope, metric_prefix, bin))
    into name name value sums
) as devices
where sums.n > 0
