{# A job's load over the last stretch before a moment. The build, the watch and backtests all
   judge by these queries, and differ only in their `moments`. #}

{# One row per job, device and bin with a load. `weight` is how many of the job's cards or CPUs the
   device stands for, since a CPU load can also be of a whole node or of the job's processes. #}
{% macro rollup_loads() %}
{% set load = "columns('^(load_ratio|busy_cpus)$')" %}
{% set activity = "columns('^(load_ratio|busy_cpus|gr_engine_active_ratio|sm_active_ratio)$')" %}
with places as (
    select distinct
        job_key, node_name, cpu_count, gpu_numbering, has_order_doubt,
        gpu_count >= node_gpu_count as has_every_card,
        cpu_count >= node_cpu_count as has_every_cpu
    from holdings
),

sources as (
    select
        held.*,
        devices.scope,
        devices.device_name,
        devices.is_mig,
        if(devices.scope in ('gpu', 'core'), 1, places.cpu_count) as weight,
        -- Slurm's number need not be the samples', unless a mix-up could change nothing.
        coalesce(case
            -- The twin whose load was passed over may have shown work.
            when devices.twin_bit is not null then false
            when devices.scope = 'gpu' and has_order_doubt then has_every_card
            when held.attribution <> 'slurm_index' then held.attribution <> 'only_job'
            when devices.scope <> 'gpu' then has_every_cpu
            else has_every_card or gpu_numbering is not null or gpu_index = gpu_minor
        end, false) as is_certain
    from held
    inner join devices using (device_id)
    inner join places using (job_key, node_name)
    where devices.scope <> 'node' or held.attribution = 'whole_node'
),

binned as (
    select
        holding_id,
        bin,
        sum(sums.n)::integer as sample_count,
        sum(sums.n * step_us)::bigint as covered_us,
        sum(sums.total::bigint)::bigint / sum(sums.n)::bigint as mean,
        max(high) as high,
        max(last_us) filter (sums is not null) as last_us
    from (
        select
            holding_id, bin, step_us, last_us,
            coalesce(unpack(if(struct_extract({{ load }}, 'n') > 0, {{ load }}, null))) as sums,
            -- Utilization is a glimpse, while DCGM's activity covers the time between samples too.
            greatest(unpack(struct_extract({{ activity }}, 'high'))) as high
        from claimed
    ) as pieces
    group by holding_id, bin
    having count(sums) > 0
)

select
    job_key, node_name, scope, device_name, bin, weight, attribution, is_certain, covered_us, last_us,
    sample_count, is_shared or is_mig as is_shared,
    -- Rounding up keeps the least work apart from none.
    least(ceil(mean / if(scope = 'job', nullif(weight, 0), 1)), 1000000)::integer as mean_load,
    least(ceil(high / if(scope = 'job', nullif(weight, 0), 1)), 1000000)::integer as peak_load
from binned
inner join sources using (holding_id)
where weight > 0
{% endmacro %}

{# The columns of `loads`, for a watch that finds no samples. #}
{% macro rollup_no_loads() %}
select
    '' as job_key, '' as node_name, '' as scope, '' as device_name, 0 as bin, 0::bigint as weight,
    '' as attribution, false as is_certain, 0::bigint as covered_us, 0::bigint as last_us,
    0 as sample_count, false as is_shared, 0 as mean_load, 0 as peak_load
limit 0
{% endmacro %}

{# The end of each of `jobs`. #}
{% macro rollup_last_moments() %}
select job_key, start_second, end_second as moment, end_second as known_until, gpu_count, cpu_count
from jobs
{% endmacro %}

{# Samples take minutes to arrive. So a running job is judged as of its devices' latest ones. #}
{% macro rollup_live_moments() %}
with latest as (
    select job_key, max(last_us) // 1000000 as last_second
    from loads
    group by job_key, node_name, scope, device_name
    having last_second >= getvariable('now') - getvariable('max_sample_age_seconds')
)

select
    job_key, start_second, gpu_count, cpu_count,
    least(min(last_second), getvariable('now')) as moment,
    getvariable('now') + 1 as known_until
from jobs
left join latest using (job_key)
group by job_key, start_second, gpu_count, cpu_count
{% endmacro %}

{# Each pass that a watch would have made over `jobs` on one day. #}
{% macro rollup_past_moments() %}
{% set every, day_start = "getvariable('pass_seconds')", "getvariable('day_start')" %}
select *, moment as known_until
from (
    select
        job_key, start_second, gpu_count, cpu_count,
        unnest(generate_series(
            (greatest(start_second + 1, {{ day_start }}) - 1) // {{ every }} + 1,
            (least(end_second, {{ day_start }} + 86400) - 1) // {{ every }}
        )) * {{ every }} as moment
    from jobs
) as passes
{% endmacro %}

{% macro window_columns() %}
    {% set columns = {} %}
    {% for resource, device in [('gpu', 'gpu'), ('cpu', 'core')] %}
        {% for length in ['short', 'long'] %}
            {% set own = "resource = '" ~ resource ~ "' and length = '" ~ length ~ "'" %}
            {% set start = resource ~ '_' ~ length ~ '_' %}
            {% for figure in (['load', 'peak'] if resource == 'gpu' else ['load']) %}
                {% do columns.update({
                    start ~ figure ~ '_ratio': (figure ~ '_ratio', own, 'double'),
                    start ~ figure ~ '_by_node': (figure ~ '_by_node', own, 'map(varchar, double)'),
                    start ~ figure ~ '_by_' ~ device:
                        (figure ~ '_by_device', own, 'map(varchar, double)'),
                }) %}
            {% endfor %}
            {% do columns.update({
                start ~ 'coverage_ratio': ('coverage_ratio', own, 'double'),
                start ~ 'attribution': ('attribution', own, 'varchar'),
                'is_' ~ start ~ 'certain': ('is_certain', own, 'boolean'),
                start ~ 'sampled_at': ('sampled_at', own, 'timestamptz'),
            }) %}
        {% endfor %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro map_of(key, value, condition='true') -%}
    map_from_entries(list_sort(list(({{ key }}, {{ value }})) filter ({{ condition }})))
{%- endmacro %}

{# One row per job and moment with samples. A window starts with a bin, so it can be longer than
   its setting by less than one. It has figures only if the job ran throughout, and each of its
   cards or CPUs was its own and was sampled ten times, and for 80% of the time. #}
{% macro rollup_windows() %}
with spans as (
    select
        moments.*,
        length,
        (moment - seconds) // {{ bin_seconds() }} as first_bin,
        (known_until - 1) // {{ bin_seconds() }} as last_bin
    from moments, (
        values ('short', getvariable('short_seconds')), ('long', getvariable('long_seconds'))
    ) as lengths (length, seconds)
    where moment - seconds >= start_second
),

by_device as (
    select
        spans.job_key, moment, length, scope, node_name, device_name,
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
        select *, unnest(generate_series({{ hour_of('first_bin') }}, {{ hour_of('last_bin') }})) as hour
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
        job_key, moment, length, scope, node_name, device_name,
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
by_scope as (
    select
        job_key, moment, length, scope,
        if(scope = 'gpu', 'gpu', 'cpu') as resource,
        bool_and(weight = held_count and not is_shared and coverage_ratio >= 0.8 and sample_count >= 10)
        filter ({{ is_job }}) as is_whole,
        {% for figure in ['load', 'peak'] %}
            if(is_whole, max({{ figure }}_ratio) filter ({{ is_job }}), null) as {{ figure }}_ratio,
            case when is_whole and count(*) filter ({{ is_node }}) > 1
                then {{ map_of('node_name', figure ~ '_ratio', is_node) }}
            end as {{ figure }}_by_node,
            case when is_whole and scope in ('gpu', 'core') and count(device_name) > 1 then
                {{ map_of("node_name || '/' || device_name", figure ~ '_ratio', 'device_name is not null') }}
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
        partition by job_key, moment, length, resource order by is_whole desc, is_certain desc, scope
    ) = 1
)

select
    job_key,
    moment,
    {% for name, (column, own, type) in window_columns().items() %}
        (any_value({{ column }}) filter ({{ own }}))::{{ type }} as {{ name }},
    {% endfor %}
from chosen
group by job_key, moment
{% endmacro %}
