-- Cells are kept by what the samples call their model. Cards that they do not tell apart have
-- peaks only if they are of one model.
with peaks as (
    select
        job_key,
        coalesce(sampled_name, '') as sampled_name,
        is_mig,
        min(gpu_model) as gpu_model,
        {% for figure in ['boost_clock_mhz', 'bandwidth', 'fp64_peak', 'fp32_peak', 'fp16_peak'] %}
            min({{ figure }}) as {{ figure }},
        {% endfor %}
        min(tensor_clock_mhz) as tensor_clock_mhz,
        {{ mean_over('tensor_flops * 1000000', 'tensor_work::hugeint') }} as mean_tensor_peak,
        {{ the_one('tensor_peak', 'mean_tensor_peak') }} as tensor_peak
    from {{ ref('int_gpu_rooflines') }} as cards
    group by cards.job_key, coalesce(cards.sampled_name, ''), cards.is_mig
    having count(cards.gpu_model) = count(*) and min(cards.gpu_model) = max(cards.gpu_model)
),

placed as (
    select
        heat.job_key,
        {{ cell_columns() }},
        heat.sample_count
    from {{ scoped_rollup('heat') }} as heat
    left join peaks
        on
            heat.job_key = peaks.job_key
            and coalesce(heat.gpu_model, '') = peaks.sampled_name
            and heat.is_mig = peaks.is_mig
    where heat.job_key is not null
)

select
    job_key,
    roofline,
    pipe,
    gpu_model,
    {{ cell_edges() }},
    sum(sample_count)::bigint as sample_count
from placed
group by all
order by job_key
