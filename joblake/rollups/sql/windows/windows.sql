-- One row per job and moment with samples. A window starts with a bin, so it can be longer than its
-- setting by less than one. It has figures only if the job ran throughout, and each of its GPUs or
-- CPUs was its own and was sampled ten times, and for 80% of the time. The build, the watch and
-- backtests all judge by this query, and differ only in their `moments`.
with spans as (
    select
        moments.*,
        length,
        (moment - seconds) // {{ bin_seconds() }} as first_bin,
        (known_until - 1) // {{ bin_seconds() }} as last_bin
    from moments, (
        values ('short', getvariable('short_seconds')), ('long', getvariable('long_seconds'))
    ) as lengths (length, seconds)  -- noqa: AL05
    where moment - seconds >= start_second
),

by_device as (
    select
        spans.job_key,
        moment,
        length,
        scope,
        node_name,
        device_name,
        max(if(scope = 'gpu', gpu_count, cpu_count)) as held_count,
        max(weight) as weight,
        {{ weakest('attribution') }} as attribution,
        bool_and(is_certain) as is_certain,
        bool_or(is_shared) as is_shared,
        max(last_us) as last_us,
        sum(sample_count) as sample_count,
        ceil(sum(mean_load * covered_us) / nullif(sum(covered_us), 0))::bigint as mean_load,
        max(peak_load) as peak_load,
        {{ capped_ratio(
            'sum(covered_us)',
            'greatest(max(last_us), moment * 1000000)'
            ~ ' - max(greatest(first_bin * ' ~ bin_seconds() ~ ', start_second)) * 1000000'
        ) }} as coverage_ratio
    from (
        select
            *,
            unnest(generate_series({{ hour_of('first_bin') }}, {{ hour_of('last_bin') }})) as hour
        from spans
    ) as spans
    inner join loads
        on
            spans.job_key = loads.job_key
            and spans.hour = {{ hour_of('loads.bin') }}
            and loads.bin between first_bin and last_bin
    group by spans.job_key, moment, length, scope, node_name, device_name
),

by_part as (
    select
        job_key,
        moment,
        length,
        scope,
        node_name,
        device_name,
        max(held_count) as held_count,
        sum(weight) as weight,
        {{ weakest('attribution') }} as attribution,
        bool_and(is_certain) as is_certain,
        bool_or(is_shared) as is_shared,
        min(last_us) as last_us,
        min(sample_count) as sample_count,
        min(coalesce(coverage_ratio, 0)) as coverage_ratio,
        sum(mean_load * weight) / sum(weight) / 1000000 as load_ratio,
        max(peak_load) / 1000000 as peak_ratio
    from by_device
    group by job_key, moment, length, scope, rollup (node_name, device_name)
),

{% set is_job, is_node = 'node_name is null', 'node_name is not null and device_name is null' %}
{% set place = "node_name || '/' || device_name" %}
by_scope as (
    select
        job_key,
        moment,
        length,
        scope,
        if(scope = 'gpu', 'gpu', 'cpu') as resource,
        bool_and(
            weight = held_count and not is_shared and coverage_ratio >= 0.8 and sample_count >= 10
        ) filter ({{ is_job }}) as is_whole,
        {% for figure in ['load', 'peak'] %}
            if(is_whole, max({{ figure }}_ratio) filter ({{ is_job }}), null) as {{ figure }}_ratio,
            case
                when is_whole and count(*) filter ({{ is_node }}) > 1
                    then {{ map_of('node_name', figure ~ '_ratio', is_node) }}
            end as {{ figure }}_by_node,
            case
                when is_whole and scope in ('gpu', 'core') and count(device_name) > 1
                    then {{ map_of(place, figure ~ '_ratio', 'device_name is not null') }}
            end as {{ figure }}_by_device,
        {% endfor %}
        max(if(weight < held_count, 0, coverage_ratio)) filter ({{ is_job }}) as coverage_ratio,
        max(attribution) filter ({{ is_job }}) as attribution,
        bool_and(is_certain and not is_shared) as is_certain,
        make_timestamptz(min(last_us)) as sampled_at
    from by_part
    group by job_key, moment, length, scope
),

chosen as (
    select * from by_scope
    qualify row_number() over (
        partition by job_key, moment, length, resource
        order by is_whole desc, is_certain desc, scope asc
    ) = 1
)

select
    job_key,
    moment,
    {% for name, (column, own, type) in window_columns().items() %}
        (any_value({{ column }}) filter ({{ own }}))::{{ type }}
            as {{ name }}{% if not loop.last %},{% endif %}
    {% endfor %}
from chosen
group by job_key, moment
