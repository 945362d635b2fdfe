with spare as (
    select
        * replace (coalesce(cluster, 'default') as cluster),
        date_trunc('month', '1970-01-01'::date + (day_start // 86400)::integer)::date as usage_month
    from {{ source('rollups', 'heat') }}
    where job_key is null and {{ is_credible('day_start') }}
),

-- Nameless samples of no job have a model only where all of their cluster's jobs had one.
sole_models as (
    select
        jobs.cluster,
        min(cards.gpu_model) as gpu_model
    from {{ ref('fct_job_gpu_roofline') }} as cards
    inner join {{ ref('fct_jobs') }} as jobs on cards.job_key = jobs.job_key
    group by jobs.cluster
    having count(cards.gpu_model) = count(*) and min(cards.gpu_model) = max(cards.gpu_model)
),

peaks as (
    select
        gpu_model,
        boost_clock_mhz,
        tensor_clock_mhz,
        bandwidth_bytes_per_second as bandwidth,
        fp64_flops as fp64_peak,
        fp32_flops as fp32_peak,
        fp16_flops as fp16_peak,
        null::double as tensor_peak
    from {{ ref('dim_gpu_models') }}
),

placed as (
    select
        heat.cluster,
        heat.usage_month,
        {{ cell_columns() }},
        heat.sample_count
    from spare as heat
    left join {{ ref('int_gpu_names') }} as known
        on {{ gpu_name_key('heat.gpu_model') }} = known.name_key
    left join sole_models on heat.cluster = sole_models.cluster and heat.gpu_model is null
    left join peaks
        on coalesce(known.gpu_model, sole_models.gpu_model) = peaks.gpu_model and not heat.is_mig
),

months as (
    select
        days.job_key,
        jobs.cluster,
        date_trunc('month', days.usage_date)::date as usage_month
    from {{ ref('fct_job_days') }} as days
    inner join {{ ref('fct_jobs') }} as jobs on days.job_key = jobs.job_key
    where days.is_first_day
),

cells as (
    select
        months.cluster,
        months.usage_month,
        bins.* exclude (job_key)
    from {{ ref('fct_job_roofline_bins') }} as bins
    inner join months on bins.job_key = months.job_key
    union all by name
    select
        cluster,
        usage_month,
        roofline,
        pipe,
        gpu_model,
        {{ cell_edges() }},
        sample_count
    from placed
)

select
    * exclude (sample_count),
    sum(sample_count)::bigint as sample_count
from cells
group by all
order by cluster, usage_month, roofline, pipe, gpu_model, from_flops, from_intensity
