-- One row per job and GPU or core: the sums that give the correlation of its five-minute load with
-- the mean load of the job's others. Comparing every pair would cost the square of them.
-- The linter takes a struct's fields for tables.
-- noqa: disable=RF01
with loads as (
    select
        held.job_key,
        held.holding_id,
        claimed.bin,
        (sum(load_ratio.total)::hugeint // sum(load_ratio.n))::bigint as own
    from claimed
    inner join held on claimed.holding_id = held.holding_id
    inner join devices on held.device_id = devices.device_id
    where load_ratio.n > 0 and devices.scope <> 'node'
    group by all
),

totals as (
    select
        job_key,
        bin,
        sum(own)::bigint as total,
        count(*) as device_count
    from loads
    group by all
    having device_count > 1
),

paired as (
    select
        holding_id,
        count(*) as n,
        {% for name, term in [
            ('x', 'own'), ('y', 'others'), ('xx', 'own * own'), ('yy', 'others * others'),
            ('xy', 'own * others'),
        ] %}
            sum({{ term }})::bigint as {{ name }}{% if not loop.last %},{% endif %}
        {% endfor %}
    from (
        select
            holding_id,
            own,
            (total - own) // (device_count - 1) as others
        from loads
        inner join totals using (job_key, bin)
    ) as beside
    group by holding_id
)

select
    held.job_key,
    held.node_name,
    devices.device_name,
    {{ metric_name("'load_ratio'") }} as metric,
    paired.* exclude (holding_id)
from paired
inner join held on paired.holding_id = held.holding_id
inner join devices on held.device_id = devices.device_id
