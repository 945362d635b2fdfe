{# What the roofline needs of each sample. All of it is in shares of a peak, so that a model's
   peaks can be added or corrected after the samples have gone. #}

{% macro pipes() -%}
    {{ return(['fp64', 'fp32', 'fp16', 'tensor']) }}
{%- endmacro %}

{# DCGM's names for the tensor cores' work in integers, in half precision and in double. #}
{% macro tensor_parts() -%}
    {{ return(['imma', 'hmma', 'dfma']) }}
{%- endmacro %}

{# Each producer keeps these, whichever's load and clock are chosen for the statistics. #}
{% macro roofline_inputs() -%}
    coalesce(gr_engine_active_ratio, gpu_utilization_ratio, {{ those_present('sm_active_ratio') }})
        as given_own_load,
    nullif(coalesce({{ those_present('sm_clock_mhz') }}), 0) as given_own_clock
{%- endmacro %}

{# Each activity of the active samples, and null for the others. #}
{% macro active_samples() %}
with named as (
    select
        *,
        given_own_load + 0 * coalesce({{ those_present('(dram|fp..|tensor.*)_active_ratio') }})
            as given_load,
        given_own_clock as given_clock,
        nullif(given_load >= {{ idle_below() }}, false)::integer as given_one,
        {% for name in ['sm', 'dram', 'fp64', 'fp32', 'fp16'] %}
            coalesce({{ those_present(name ~ '_active_ratio') }}) * given_one as given_{{ name }},
        {% endfor %}
        {% for part in tensor_parts() %}
            coalesce({{ those_present('tensor_' ~ part ~ '_active_ratio') }}) * given_one
                as given_{{ part }},
        {% endfor %}
        coalesce({{ those_present('tensor_active_ratio') }}) * given_one as given_any_tensor
    from slotted
),

with_tensor as (
    select
        *,
        coalesce(given_any_tensor, greatest(given_{{ tensor_parts() | join(', given_') }}))
            as given_tensor
    from named
)

select *, greatest(given_{{ pipes() | join(', given_') }}) as given_busiest from with_tensor
{% endmacro %}

{% macro one_if_known(value) -%}
    if({{ value }} is null, null, 1)
{%- endmacro %}

{# A sample is memory-bound if its intensity is below the balance point. The peaks cancel out of
   that, which leaves the pipe's activity against the memory's. #}
{% macro rollup_gpu_samples_tallied() %}
select
    *,
    {{ one_if_known('given_load') }} as tally_samples,
    given_one as tally_active,
    {{ one_if_known('given_clock') }} * given_one as tally_clocked,
    {% for pipe in pipes() + ['busiest'] %}
        {{ one_if_known('given_' ~ pipe) }} as tally_{{ pipe }}_samples,
        given_{{ pipe }} as tally_{{ pipe }},
        (given_{{ pipe }} < given_dram)::integer as tally_{{ pipe }}_memory_bound,
        {{ one_if_known('given_' ~ pipe ~ ' + given_dram') }} as tally_{{ pipe }}_compared,
    {% endfor %}
    {% for pipe in pipes() %}
        given_{{ pipe }} * given_clock // 1000000 as tally_{{ pipe }}_by_clock,
        if(given_clock is null, given_{{ pipe }}, null) as tally_{{ pipe }}_unclocked,
    {% endfor %}
    {% for part in tensor_parts() %}
        given_{{ part }} as tally_{{ part }},
    {% endfor %}
    {% for name in ['sm', 'dram'] %}
        {{ one_if_known('given_' ~ name) }} as tally_{{ name }}_samples,
        given_{{ name }} as tally_{{ name }},
    {% endfor %}
    (1e6::double * given_fp64 / nullif(given_dram, 0))::bigint as tally_intensity,
    {{ one_if_known('tally_intensity') }} as tally_intensity_samples,
    greatest(given_busiest, given_dram) as tally_roof,
    {{ one_if_known('tally_roof') }} as tally_roof_samples
from ({{ active_samples() }}) as active
{% endmacro %}

{# A heatmap's cells are a factor of the square root of two wide and high. #}
{% macro cell_of(value) -%}
    case
        when {{ value }} > 0 then floor(2 * log2({{ value }}))::smallint
        when {{ value }} = 0 then {{ cell_of_zero() }}
    end
{%- endmacro %}

{% macro cell_of_zero() -%}
    (-999)::smallint
{%- endmacro %}

{% macro cell_edge(cell, unit, is_upper) -%}
    if({{ cell }} = {{ cell_of_zero() }}, 0, 2 ** (({{ cell }} + {{ is_upper | int }}) / 2) * {{ unit }})
{%- endmacro %}

{# Each slot's active samples by cell: as the paper places them, which is pipe 0, and by their
   busiest pipe. Work is a share of the pipe's peak, times the clock in MHz if `is_clocked`. #}
{% macro rollup_cells() %}
{% for is_papers in (true, false) %}
    select
        slot_id,
        pipe_number::tinyint as pipe_number,
        is_clocked,
        {{ cell_of('work / 1e6') }} as work_cell,
        {{ cell_of('work / nullif(given_dram, 0)') }} as intensity_cell,
        count(*)::integer as sample_count
    from (
        select
            slot_id,
            given_dram,
            {% if is_papers %}
                0 as pipe_number, false as is_clocked, given_fp64::double as work
            {% else %}
                case given_busiest
                    {% for pipe in pipes() %} when given_{{ pipe }} then {{ loop.index }} {% endfor %}
                end as pipe_number,
                given_clock is not null as is_clocked,
                given_busiest * coalesce(given_clock / 1e6, 1) as work
            {% endif %}
        from tallied
    ) as placed
    where work is not null
    group by all
    {{ 'union all' if is_papers }}
{% endfor %}
{% endmacro %}

{# One row per job and cell. Samples of no job, or of several, have a null key. #}
{% macro rollup_heat() %}
select
    claims.job_key,
    if(claims.job_key is null, devices.cluster, null) as cluster,
    if(claims.job_key is null, getvariable('day_start'), null) as day_start,
    devices.gpu_model,
    devices.is_mig,
    cells.* exclude (slot_id, sample_count),
    sum(cells.sample_count)::bigint as sample_count
from cells
inner join slots on cells.slot_id = slots.slot_id
inner join devices on slots.device_id = devices.device_id
left join claims on cells.slot_id = claims.slot_id and not claims.is_shared
where cells.slot_id not in (select slot_id from distrusted where is_mixed or is_profile_wrong)
group by all
{% endmacro %}

{% macro roofline_tallies() -%}
    {% set names = ['samples', 'active', 'clocked', 'dram_samples', 'dram', 'sm_samples', 'sm',
        'intensity', 'intensity_samples', 'roof', 'roof_samples'] + tensor_parts() %}
    {% for pipe in pipes() + ['busiest'] %}
        {% do names.extend([pipe, pipe ~ '_samples', pipe ~ '_memory_bound', pipe ~ '_compared']) %}
        {% do names.extend([pipe ~ '_by_clock', pipe ~ '_unclocked'] if pipe != 'busiest' else []) %}
    {% endfor %}
    {{ return(names) }}
{%- endmacro %}
