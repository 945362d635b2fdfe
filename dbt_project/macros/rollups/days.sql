{# What is kept of one table's day for each job and host, from its `segments` and `claims`. #}

{% macro metric_name(column) -%}
    devices.metric_prefix || case
        when {{ column }} <> 'load_ratio' then {{ column }}
        when devices.scope = 'gpu' then 'gpu_utilization_ratio'
        else 'cpu_busy_ratio'
    end
{%- endmacro %}

{% macro hour_of(bin) -%}
    {{ bin }} * {{ bin_seconds() }}::bigint // 3600
{%- endmacro %}

{% macro join_steps() -%}
    inner join steps
        on
            segments.device_id = steps.device_id
            and segments.producer_id = steps.producer_id
            and {{ hour_of('segments.bin') }} = steps.hour
{%- endmacro %}

{# How long a sample stands for: the usual time between a producer's samples of the device, in
   that hour if it has enough to tell, since the rate can change, and else in that day. #}
{% macro rollup_steps() %}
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
{% endmacro %}

{# How long each of a segment's samples stands for. A burst stands only for its own time. #}
{% macro sample_us() -%}
    least(step_us, (last_us - first_us + step_us * 3 // 2) // row_count)
{%- endmacro %}

{% macro rollup_claimed() %}
select claims.holding_id, {{ sample_us() }} as step_us, segments.*
from segments
inner join claims
    on segments.slot_id = claims.slot_id and coalesce(segments.since_us >= claims.earliest_us, true)
{{ join_steps() }}
{% endmacro %}

{# One row per job and device. #}
{% macro rollup_held() %}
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
{% endmacro %}

{# Stays the same for as long as the job's samples of this day do. #}
{% macro rollup_bases() %}
select
    job_key,
    md5(list_sort(list(
        (device_id, node_name, from_second, to_second, earliest_us, attribution, is_shared)
    ))::varchar || coalesce(
        (list((device_id, from_second, reason) order by slot_id) filter (reason is not null))::varchar, ''
    )) as basis
from claims
left join distrusted using (slot_id)
group by job_key
{% endmacro %}

{# One row per job, device and metric. #}
{% macro rollup_sums() %}
{% set metric = each_with_a_unit() %}
with wide as (
    select
        holding_id,
        sum(idle_count)::bigint as idle_count,
        sum(reset_count)::bigint as reset_count,
        struct_pack(
            n := sum({{ metric }}['n'])::bigint,
            low := min({{ metric }}['low']),
            high := max({{ metric }}['high']),
            total := sum({{ metric }}['total']),
            squares := sum({{ metric }}['squares']),
            covered_us := sum({{ metric }}['n'] * step_us)::bigint,
            value_by_us := sum({{ metric }}['total']::hugeint * step_us)
        )
    from claimed
    group by holding_id
),

long as (
    unpivot wide on columns(* exclude (holding_id, idle_count, reset_count)) into name name value sums
)

select
    held.job_key,
    held.node_name,
    devices.device_name,
    {{ metric_name('long.name') }} as metric,
    devices.scope,
    devices.gpu_uuid,
    devices.gpu_model,
    devices.mig_profile,
    devices.is_mig,
    held.attribution,
    -- A slice repeats the readings of its whole card.
    held.is_shared or (devices.is_mig and regexp_matches(long.name, 'watts|mhz|celsius')) as is_shared,
    getvariable('has_samples') as is_exact,
    if(long.name = 'load_ratio', long.idle_count, null) as idle_count,
    long.reset_count,
    sums.n,
    sums.low,
    sums.high,
    sums.total,
    sums.squares,
    (sums.value_by_us // nullif(sums.covered_us, 0))::bigint as time_weighted_mean,
    least(sums.covered_us, held.held_seconds * 1000000) as covered_us
from long
inner join held on long.holding_id = held.holding_id
inner join devices on held.device_id = devices.device_id
where sums.n > 0
{% endmacro %}

{# One row per job and device. #}
{% macro rollup_tallies() %}
select
    held.job_key,
    held.node_name,
    devices.device_name,
    devices.metric_prefix,
    devices.gpu_model,
    devices.is_mig,
    held.attribution,
    held.is_shared,
    getvariable('has_samples') as is_exact,
    summed.* exclude (holding_id)
from (
    select holding_id, sum(reset_count)::bigint as reset_count, sum(columns('^tally_'))::decimal(38, 0)
    from claimed
    group by holding_id
) as summed
inner join held on summed.holding_id = held.holding_id
inner join devices on held.device_id = devices.device_id
{% endmacro %}

{# Rows of a job, device and metric, which add up to its histogram. #}
{% macro rollup_histograms() %}
select
    claims.job_key,
    claims.node_name,
    devices.device_name,
    {{ metric_name('classes.name') }} as metric,
    classes.classes,
    classes.counts
from classes
inner join claims
    on classes.slot_id = claims.slot_id and coalesce(classes.since_us >= claims.earliest_us, true)
inner join devices on claims.device_id = devices.device_id
left join distrusted on classes.slot_id = distrusted.slot_id
where not {{ is_distrusted('classes.name') }}
{% endmacro %}

{# One row per job, five minutes and metric, over the means of its devices. #}
{% macro rollup_points() %}
{% set shown = "columns('^(load_ratio|power_watts|.*memory_(used_)?bytes|.*(read|written|sent|received)_(bytes_per_second|pause_ratio)|busy_cpus)$')" %}
with means as (
    select holding_id, bin, (sum({{ shown }}['total'])::hugeint // nullif(sum({{ shown }}['n']), 0))::bigint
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

select job_key, {{ metric_name('name') }} as metric, bin, unnest(sums)
from (
    unpivot wide on columns(* exclude (job_key, scope, metric_prefix, bin)) into name name value sums
) as devices
where sums.n > 0
{% endmacro %}

{# One row per job and card or core: the sums that give the correlation of its five-minute load
   with the mean load of the job's others. Comparing every pair would cost the square of them. #}
{% macro rollup_pairs() %}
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
    select job_key, bin, sum(own)::bigint as total, count(*) as device_count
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
            sum({{ term }})::bigint as {{ name }},
        {% endfor %}
    from (
        select holding_id, own, (total - own) // (device_count - 1) as others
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
{% endmacro %}

{# One row per host. #}
{% macro rollup_hosts() %}
select
    getvariable('sample_table') as sample_table,
    devices.cluster,
    devices.host,
    greatest(
        count(distinct devices.device_id) filter (is_lesser_twin),
        count(distinct devices.device_id) filter (not is_lesser_twin)
    ) as device_count,
    min(segments.first_us) as first_us,
    max(segments.last_us) as last_us,
    sum(segments.row_count)::bigint as sample_count,
    coalesce(sum(segments.row_count) filter (slots.is_claimed), 0)::bigint as attributed_count,
    coalesce(sum(segments.row_count) filter (slots.is_ambiguous), 0)::bigint as ambiguous_count
from segments
inner join devices on segments.device_id = devices.device_id
inner join (
    select slot_id, is_ambiguous, slot_id in (select slot_id from claims) as is_claimed from slots
) as slots on segments.slot_id = slots.slot_id
where segments.producer_id > 0
group by all
{% endmacro %}

{# One row per host and hour, for its cards. The slices of a card repeat its power. #}
{% macro rollup_card_hours() %}
with by_device as (
    select
        segments.device_id,
        steps.hour,
        {% for name, metric in [('load', 'load_ratio'), ('power', 'power_watts')] %}
            {% set covered = 'sum(' ~ metric ~ '.n * ' ~ sample_us() ~ ')' %}
            least({{ covered }}, 3600000000)::hugeint as {{ name }}_us,
            {{ name }}_us * sum({{ metric }}.total::bigint * {{ sample_us() }}::hugeint)
            // nullif({{ covered }}, 0) // 1000000 as {{ name }}_by_us,
        {% endfor %}
    from segments
    {{ join_steps() }}
    group by all
),

by_card as (
    select
        cluster,
        host,
        hour,
        sum(load_us) filter (not is_mig) as sampled_us,
        sum(load_by_us) filter (not is_mig) as busy_us,
        max(power_by_us) as microjoules
    from by_device
    inner join devices using (device_id)
    group by cluster, host, hour, split_part(device_name, '/', 1)
)

select
    cluster,
    host,
    hour,
    sum(sampled_us)::bigint as sampled_us,
    sum(busy_us)::bigint as busy_us,
    sum(microjoules)::bigint as microjoules
from by_card
group by all
{% endmacro %}
