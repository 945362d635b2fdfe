-- One row per attempt with samples, and the figures that rules ask of them: of the whole, of each
-- node and of each device. A figure is null where it is shared, or covers under 80% of the time.
{% set load = "metric = 'gpu_utilization_ratio'" %}
{% set cores = "metric = 'cpu_busy_ratio'" %}
{% set figures = [
    ('gpu_idle', '_ratio', load, 'idle_ratio', 'gpu'),
    ('gpu_correlation', '', load, 'load_correlation', 'gpu'),
    ('gpu_memory', '_bytes', "metric = 'gpu_memory_used_bytes'", 'max_value', 'gpu'),
    ('cpu_load', '_ratio', cores, 'time_weighted_mean', 'core'),
    ('cpu_idle', '_ratio', cores, 'idle_ratio', 'core'),
    ('cpu_correlation', '', cores, 'load_correlation', 'core'),
    ('busy', '_cpus', "metric = 'job_busy_cpus'", 'time_weighted_mean', none),
    ('memory', '_bytes', "metric = 'job_process_memory_bytes'", 'max_value', none),
] %}
{% set per_node = 'mean_value * device_count / node_count' %}
{% for kind in ['shared_storage_read', 'shared_storage_written', 'local_storage_read',
    'local_storage_written'] %}
    {% set own = "metric = '" ~ kind ~ "_bytes_per_second'" %}
    {% do figures.append((kind, '_bytes_per_second', own, per_node, none)) %}
{% endfor %}

with stats as not materialized (
    select
        *,
        node_name || '/' || device_name as part_name,
        {{ capped_ratio('covered_seconds', 'expected_device_count * span_seconds') }} as coverage
    from {{ ref('int_statistics_covered') }}
    where
        not is_shared and (
            metric in (
                'gpu_utilization_ratio', 'gpu_memory_used_bytes', 'cpu_busy_ratio', 'job_busy_cpus',
                'job_process_memory_bytes'
            )
            or contains(metric, '_storage_')
        )
),

wholes as (
    select
        job_key,
        {% for name, unit, own, value, _ in figures %}
            max({{ value }}) filter (coverage >= 0.8 and {{ own }}) as {{ name }}{{ unit }},
        {% endfor %}
        min(coverage) filter ({{ load }} or {{ cores }}) as sample_coverage_ratio
    from stats
    where node_name is null
    group by job_key
),

-- Maps are slow to make, and most attempts hold one node or one card.
nodes as (
    select
        job_key,
        {% for name, _, own, value, _ in figures %}
            {{ map_of('node_name', 'if(coverage >= 0.8, ' ~ value ~ ', null)', own) }}
                as {{ name }}_by_node,
        {% endfor %}
        {{ map_of('node_name', 'coverage', load) }} as gpu_coverage_by_node,
        {{ map_of('node_name', 'coverage', cores) }} as cpu_coverage_by_node
    from stats
    where node_name is not null and device_name is null and held_node_count > 1
    group by job_key
),

devices as (
    select
        job_key,
        {% for name, _, own, value, device in figures if device %}
            {{ map_of('part_name', 'if(coverage >= 0.8, ' ~ value ~ ', null)', own) }}
                as {{ name }}_by_{{ device }},
        {% endfor %}
        {{ map_of('part_name', 'coverage', load) }} as gpu_coverage_by_gpu,
        {{ map_of('part_name', 'coverage', cores) }} as sample_coverage_by_core
    from stats
    where device_name is not null and held_count > 1
    group by job_key
)

select * from wholes
left join nodes using (job_key)
left join devices using (job_key)
