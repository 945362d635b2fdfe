-- One row per job and metric, per node of it, and per device of that, from all the job's days.
-- `jobs` lists the jobs whose last day is being rolled up.
with by_device as materialized (
    select
        job_key,
        node_name,
        device_name,
        metric,
        dense_rank() over (order by job_key, metric)::integer * 3 as job_group,
        dense_rank() over (order by job_key, metric, node_name)::integer * 3 + 1 as node_group,
        row_number() over (order by job_key, metric, node_name, device_name)::integer * 3 + 2
            as device_group,
        {% for fact in ['scope', 'gpu_uuid', 'gpu_model', 'mig_profile', 'is_mig', 'is_shared'] %}
            max({{ fact }}) as {{ fact }},
        {% endfor %}
        {{ weakest('attribution') }} as attribution,
        bool_and(is_exact) as is_exact,
        min(low) as low,
        max(high) as high,
        sum(time_weighted_mean::hugeint * covered_us) as value_by_us,
        {% for amount in ['n', 'total', 'squares', 'covered_us', 'idle_count', 'reset_count'] %}
            sum({{ amount }})::hugeint as {{ amount }}{% if not loop.last %},{% endif %}
        {% endfor %}
    from sums
    semi join jobs using (job_key)
    group by job_key, node_name, device_name, metric
),

device_classes as materialized (
    select
        device_group,
        node_group,
        job_group,
        class,
        sum(class_count)::bigint as class_count
    from (
        select
            device_group,
            node_group,
            job_group,
            unnest(classes) as class,
            unnest(counts) as class_count
        from histograms
        inner join by_device using (job_key, node_name, device_name, metric)
    ) as entries
    group by all
),

classes as (
    select
        device_group as group_id,
        class,
        class_count
    from device_classes
    {% for level in ['node_group', 'job_group'] %}
        union all
        select
            {{ level }},
            class,
            sum(class_count)::bigint as class_count
        from device_classes
        group by all
    {% endfor %}
),

wholes as (
    select
        group_id,
        sum(n)::bigint as whole
    from (
        select
            unnest([device_group, node_group, job_group]) as group_id,
            n
        from by_device
    ) as members
    group by group_id
),

middles as (
    select
        group_id,
        min(class) filter (2 * reached >= whole) as lower_class,
        min(class) filter (2 * reached > whole) as upper_class
    from (
        select
            *,
            sum(class_count) over (partition by group_id order by class rows unbounded preceding)
                as reached
        from classes
    ) as running
    inner join wholes using (group_id)
    group by group_id
),

correlations as (
    select
        job_key,
        node_name,
        device_name,
        metric,
        -- Fewer than half an hour's points, or a flat load, correlate by chance or not at all.
        case when sum(n) >= 6 then round(1000000 * (
            (sum(n) * sum(xy) - sum(x) * sum(y))::double / nullif(sqrt(
                (sum(n) * sum(xx) - sum(x) * sum(x))::double
                * (sum(n) * sum(yy) - sum(y) * sum(y))::double
            ), 0)
        ))::bigint end as correlation
    from pairs
    semi join jobs using (job_key)
    group by all
),

levels as (
    select
        job_key,
        node_name,
        device_name,
        metric,
        case
            when device_name is not null then max(device_group)
            when node_name is not null then max(node_group)
            else max(job_group)
        end as group_id,
        {% for fact in ['scope', 'gpu_uuid', 'gpu_model', 'mig_profile', 'is_mig', 'is_shared'] %}
            max({{ fact }}) as {{ fact }},
        {% endfor %}
        {{ weakest('attribution') }} as attribution,
        bool_and(is_exact) as is_exact,
        count(*) as device_count,
        count(distinct node_group) as node_count,
        min(low) as low,
        max(high) as high,
        {% for amount in ['n', 'total', 'squares', 'covered_us', 'idle_count', 'reset_count'] %}
            sum({{ amount }}) as {{ amount }},
        {% endfor %}
        sum(value_by_us) as value_by_us,
        sum(correlation) / count(correlation) / 1000000 as load_correlation
    from by_device
    left join correlations using (job_key, node_name, device_name, metric)
    group by job_key, metric, rollup (node_name, device_name)
)

select
    levels.* exclude (
        group_id, low, high, n, total, squares, covered_us, idle_count, reset_count, value_by_us,
        scale
    ),
    n::bigint as sample_count,
    reset_count::bigint as reset_count,
    idle_count / n as idle_ratio,
    covered_us / 1000000 as covered_seconds,
    low / scale as min_value,
    high / scale as max_value,
    total / n / scale as mean_value,
    value_by_us / nullif(covered_us, 0) / scale as time_weighted_mean,
    case when is_exact then least(greatest(
        ({{ middle_of('metric', 'lower_class') }} + {{ middle_of('metric', 'upper_class') }}) / 2,
        low
    ), high) / scale end as median_value,
    if(low = high, 0, sqrt(greatest(squares / n - (total / n) ** 2, 0))) / scale as stddev_value
from (select *, {{ scale_of('metric') }} as scale from levels) as levels
left join middles using (group_id)
order by job_key, node_name, device_name, metric
