{# What a record says but cannot be true. Each such value becomes null, and the attempt gets a warning. #}

{# Jobs or steps with those of their times that can be true, and with `has_impossible_time`. #}
{% macro with_possible_times(rows, columns=[]) -%}
    select
        * exclude (ended_at),
        case when has_ended then ended_at end as ended_at,
        ended_at as stated_end_at,
        -- A running job's or step's own row tells exactly when it was seen.
        case when not has_ended and coalesce(state <> 'PENDING', true) then
            {{ plus_seconds('started_at', 'elapsed_seconds + coalesce(suspended_seconds, 0)') }}
        end as seen_running_at
    from (
        select
            stated.* replace (
                {% for name in columns + ['started_at', 'ended_at', 'elapsed_seconds', 'suspended_seconds'] %}
                    if(repaired.file_id is not null, repaired.{{ name }}, stated.{{ name }}) as {{ name }},
                {% endfor %}
            ),
            repaired.file_id is not null as has_impossible_time
        from {{ rows }} as stated
        left join {{ ref('int_times_repaired') }} as repaired using (file_id, record_number)
    ) as possible
{%- endmacro %}

{% macro ten_years_seconds() -%}
    (10 * 366 * 86400)
{%- endmacro %}

{# Whether so many nodes cannot have that much. The bounds are far above any node that is sold. #}
{% macro exceeds_nodes(amount, kind, node_count='node_count') -%}
    {% set most = {'cpus': 2 ** 14, 'gpus': 2 ** 10, 'shards': 2 ** 16, 'bytes': 2 ** 46, 'watts': 10 ** 5} %}
    (({{ amount }}) / {{ most[kind] }} > coalesce(nullif({{ node_count }}, 0), 10000))
{%- endmacro %}

{# Slurm's NO_VAL and INFINITE are 2^32 - 2 and 2^32 - 1, of bytes, KiB or MiB. #}
{% macro is_impossible_memory(bytes, node_count='node_count') -%}
    (
        {{ exceeds_nodes(bytes, 'bytes', node_count) }} or {{ bytes }} in (
            {%- for unit in (1, 2 ** 10, 2 ** 20) %}{% for less in (1, 2) -%}
                {{ (2 ** 32 - less) * unit }},
            {%- endfor %}{% endfor %} -1
        )
    )
{%- endmacro %}

{# A CPU to Slurm may be a core with two threads, and steps outlive their job by some seconds.
   Beyond that a counter overflowed, or the job ran on CPUs that it did not hold. #}
{% macro is_impossible_cpu_time(milliseconds, cpu_count, elapsed_seconds) -%}
    coalesce(
        {{ milliseconds }} / 2000 / coalesce(nullif({{ cpu_count }}, 0), 1000000)
        > coalesce({{ elapsed_seconds }}, {{ ten_years_seconds() }}) + {{ clock_skew_seconds() }},
        false
    )
{%- endmacro %}

{% macro is_impossible_energy(joules, elapsed_seconds) -%}
    coalesce(
        {{ exceeds_nodes(joules ~ ' / (' ~ elapsed_seconds ~ ' + ' ~ clock_skew_seconds() ~ ')', 'watts') }}
        -- Slurm adds up its marks for no value over a job's nodes.
        or {{ joules }} > 0 and 0 in ({{ joules }} % {{ 2 ** 32 - 2 }}, {{ joules }} % {{ 2 ** 32 - 1 }}),
        false
    )
{%- endmacro %}

{# An unconfined job can use far more than it was given, but not that and 4 TiB on each node. #}
{% macro dwarfs_allocation(bytes, allocated_bytes, node_count) -%}
    coalesce(
        {{ bytes }} / 100 > nullif({{ allocated_bytes }}, 0)
        and {{ bytes }} / {{ 2 ** 42 }} > coalesce(nullif({{ node_count }}, 0), 1),
        false
    )
{%- endmacro %}
