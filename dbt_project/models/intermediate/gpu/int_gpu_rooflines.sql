-- One row per attempt and card with profiling counters, with its peaks applied. A `_flops` column
-- is the sum of its active samples' rates, as a whole number so that it adds up exactly.
with cards as (
    select
        cards.*,
        declared.declared_precision,
        {% for part in tensor_parts() %}
            coalesce(cards.{{ part }}, 0) as {{ part }}_part,
        {% endfor %}
        imma_part + hmma_part + dfma_part as parts,
        -- They leave out FP8, for one.
        parts > 0 and parts >= 0.8 * cards.tensor as has_parts,
        -- DCGM counts TF32, at half the rate, as it does FP16 and BF16.
        if(declared.declared_precision in ('tf32', 'bf16'), declared.declared_precision, 'fp16')
            as hmma_precision,
        case
            when coalesce(cards.tensor, 0) = 0 then null
            when not has_parts then coalesce(declared.declared_precision, 'unknown')
            when imma_part >= 0.9 * parts then 'int8'
            when hmma_part >= 0.9 * parts then hmma_precision
            when dfma_part >= 0.9 * parts then 'fp64'
            else 'mixed'
        end as tensor_precision,
        case
            when tensor_precision is null or tensor_precision = 'unknown' then null
            else if(has_parts, 'counters', 'declared')
        end as tensor_precision_source
    from {{ ref('int_gpu_profiles') }} as cards
    left join {{ ref('int_precisions_declared') }} as declared using (job_key)
),

peaked as (
    select
        cards.*,
        models.boost_clock_mhz,
        if(
            cards.tensor_precision = 'fp64',
            models.boost_clock_mhz, coalesce(models.tensor_clock_mhz, models.boost_clock_mhz)
        ) as tensor_clock_mhz,
        models.bandwidth_bytes_per_second as bandwidth,
        models.fp64_flops as fp64_peak,
        models.fp32_flops as fp32_peak,
        models.fp16_flops as fp16_peak,
        len(models.unconfirmed_figures) > 0 as has_unconfirmed_peak,
        case
            when cards.has_parts
                then (
                    if(cards.imma_part = 0, 0, cards.imma_part * models.tensor_int8_flops)
                    + if(cards.dfma_part = 0, 0, cards.dfma_part * models.tensor_fp64_flops)
                    + if(cards.hmma_part = 0, 0, cards.hmma_part * if(
                        cards.hmma_precision = 'tf32',
                        models.tensor_tf32_flops, models.tensor_fp16_flops
                    ))
                ) / cards.parts
            when cards.tensor_precision = 'fp64' then models.tensor_fp64_flops
            when cards.tensor_precision = 'tf32' then models.tensor_tf32_flops
            when cards.tensor_precision = 'int8' then models.tensor_int8_flops
            when cards.tensor_precision in ('fp16', 'bf16') then models.tensor_fp16_flops
        end as tensor_peak
    from cards
    left join {{ ref('int_gpu_models') }} as models using (gpu_model)
)

select
    * exclude (imma_part, hmma_part, dfma_part, parts, has_parts, hmma_precision),
    (fp64 / 1e6 * fp64_peak)::hugeint as paper_flops,
    (intensity * fp64_peak / bandwidth)::hugeint as paper_intensity,
    (dram / 1e6 * bandwidth)::hugeint as moved_bytes,
    {% for pipe in pipes() %}
        coalesce(
            coalesce({{ pipe }}_by_clock, 0)
            / {{ 'tensor' if pipe == 'tensor' else 'boost' }}_clock_mhz
            + coalesce({{ pipe }}_unclocked, 0),
            {{ pipe }}
        ) as {{ pipe }}_work,
        case
            when {{ pipe }} = 0 and gpu_model is not null then 0
            when {{ pipe }} > 0 then ({{ pipe }}_work / 1e6 * {{ pipe }}_peak)::hugeint
        end as {{ pipe }}_flops,
    {% endfor %}
    if(boost_clock_mhz is null, 0, coalesce(clocked, 0)) as scaled_samples
from peaked
