{# The mean of a sum over some cards' samples. Null if one of them has samples but no sum. #}
{% macro mean_over(total, samples) -%}
    if(
        bool_and({{ total }} is not null) filter ({{ samples }} > 0),
        {{ ratio('sum(' ~ total ~ ')', 'sum(' ~ samples ~ ')') }}, null
    )
{%- endmacro %}

{% macro the_one(column, otherwise) -%}
    if(min({{ column }}) <> max({{ column }}), {{ otherwise }}, min({{ column }}))
{%- endmacro %}

{# The columns that a job's roofline and a card's share, over rows of int_gpu_rooflines. #}
{% macro roofline_columns(card_count) -%}
    sum(samples)::bigint as sample_count,
    coalesce(sum(active), 0)::bigint as active_sample_count,
    {{ ratio('active_sample_count', 'sample_count') }} as active_sample_ratio,
    {{ capped_ratio(exact_sum('covered_seconds'), card_count ~ ' * max(span_seconds)') }} as coverage_ratio,
    {{ mean_over('paper_flops', 'fp64_samples') }} as mean_fp64_flops,
    {{ mean_over('paper_intensity', 'intensity_samples') }} / 1e6 as mean_arithmetic_intensity,
    {{ mean_over('if(fp64_peak / bandwidth is null, null, fp64_memory_bound)', 'fp64_compared') }}
        as memory_bound_ratio,
    {% for name in ['sm', 'dram'] + pipes() %}
        {{ mean_over(name, name ~ '_samples') }} / 1e6 as {{ name }}_activity_ratio,
    {% endfor %}
    {{ mean_over('moved_bytes', 'dram_samples') }} as dram_bytes_per_second,
    {% for pipe in pipes() %}
        {{ mean_over(pipe ~ '_flops', pipe ~ '_samples') }} as {{ pipe }}_scaled_flops,
        {{ pipe }}_scaled_flops / nullif(dram_bytes_per_second, 0) as {{ pipe }}_scaled_intensity,
        {{ mean_over(pipe ~ '_memory_bound', pipe ~ '_compared') }} as {{ pipe }}_memory_bound_ratio,
    {% endfor %}
    {{ ratio('sum(scaled_samples)', 'active_sample_count') }} as clock_scaled_ratio,
    if(
        bool_or(cards.tensor_precision = 'unknown'), 'unknown',
        {{ the_one('cards.tensor_precision', "'mixed'") }}
    ) as tensor_precision,
    max(cards.tensor_precision_source) as tensor_precision_source,
    case nullif(greatest({{ pipes() | join('_activity_ratio, ') }}_activity_ratio), 0)
        {% for pipe in pipes() %} when {{ pipe }}_activity_ratio then '{{ pipe }}' {% endfor %}
    end as busiest_pipe,
    {{ mean_over('busiest', 'busiest_samples') }} / 1e6 as compute_activity_ratio,
    {{ mean_over('busiest_memory_bound', 'busiest_compared') }} as busiest_memory_bound_ratio,
    -- The pipes' own means count too, since two producers may each give only some counters.
    greatest(compute_activity_ratio, {{ pipes() | join('_activity_ratio, ') }}_activity_ratio)
        as arithmetic,
    greatest({{ mean_over('roof', 'roof_samples') }} / 1e6, arithmetic, dram_activity_ratio)
        as roof_ratio,
    fp64_activity_ratio + fp32_activity_ratio + tensor_activity_ratio + dram_activity_ratio
    is not null as has_every_counter,
    case
        when bool_or(cards.is_shared) or sample_count < 3 then null
        -- Work can lie where there are no samples.
        when active_sample_ratio < 0.05
            then if(coverage_ratio >= 0.8 and count(distrust_reason) = 0, 'idle', null)
        -- DCGM sees no integer, atomic or special-function work in these pipes.
        when roof_ratio < 0.01 then null
        -- What was not recorded may have been busier, unless little room is left above.
        when arithmetic >= coalesce(dram_activity_ratio, 0.8) then 'compute'
        when has_every_counter or dram_activity_ratio >= 0.8 then 'memory'
    end as bound_by,
    if(count(cards.gpu_model) = count(*), {{ the_one('cards.gpu_model', "'mixed'") }}, null)
        as gpu_model,
    bool_or(cards.has_unconfirmed_peak) as has_unconfirmed_peak,
    case
        when bool_or(distrust_reason = 'profiling_stuck')
            then 'A GPU''s profiling counters stayed at zero while it was busy, so they are not used. Restart DCGM on that node, and check that no other profiler holds them.'
        when count(distrust_reason) > 0
            then 'Many readings of a GPU''s activity were blank or could not be true, so the rest are not used.'
        when bool_or(is_mig) then 'The peaks of a MIG slice are unknown.'
        when bool_or(cards.gpu_model is null and gpu_name is null)
            then 'Nothing names the GPU model. Set gpu_model for its cluster or partition in joblake.toml.'
        when bool_or(cards.gpu_model is null)
            then 'The peaks of "' || min(gpu_name) filter (cards.gpu_model is null)
                || '" are unknown. Add it under [gpu_models] in joblake.toml, or ingest mixbench''s output for it.'
        when bool_or(cards.tensor_precision = 'unknown') and tensor_activity_ratio >= 0.01
            then 'The precision of its tensor work is unknown. Record DCGM''s fields 1013-1015, or declare it under [[tensor_precisions]] in joblake.toml.'
        when
            (dram_activity_ratio > 0 and dram_bytes_per_second is null)
            {% for pipe in pipes() %}
                or ({{ pipe }}_activity_ratio >= 0.01 and {{ pipe }}_scaled_flops is null)
            {% endfor %}
            then 'A peak of "' || min(cards.gpu_model) || '" is missing. Add it under [gpu_models] in joblake.toml.'
        when bound_by is null and active_sample_ratio >= 0.05 and not has_every_counter
            then 'Some pipes, or the memory, were not recorded. Collect DCGM''s fields 1004-1008.'
    end as hint,
    {{ weakest('cards.attribution') }} as attribution,
    bool_or(cards.is_shared) as is_shared,
    bool_and(cards.is_exact) as is_exact
{%- endmacro %}

{# The columns that place a row of `heat` on a roofline, given that row's `peaks`. #}
{% macro cell_columns() -%}
    if(heat.pipe_number = 0, 'paper', 'busiest_pipe') as roofline,
    {{ ['fp64'] + pipes() }}[heat.pipe_number + 1] as pipe,
    peaks.gpu_model,
    [peaks.fp64_peak, peaks.{{ pipes() | join('_peak, peaks.') }}_peak][heat.pipe_number + 1]
        as peak_flops,
    heat.work_cell,
    heat.intensity_cell,
    peak_flops / case
        when not heat.is_clocked then 1
        when pipe = 'tensor' then peaks.tensor_clock_mhz
        else peaks.boost_clock_mhz
    end as unit_flops,
    unit_flops / peaks.bandwidth as unit_intensity
{%- endmacro %}

{% macro cell_edges() -%}
    {{ cell_edge('work_cell', 'unit_flops', false) }} as from_flops,
    {{ cell_edge('work_cell', 'unit_flops', true) }} as to_flops,
    {{ cell_edge('intensity_cell', 'unit_intensity', false) }} as from_intensity,
    {{ cell_edge('intensity_cell', 'unit_intensity', true) }} as to_intensity
{%- endmacro %}
