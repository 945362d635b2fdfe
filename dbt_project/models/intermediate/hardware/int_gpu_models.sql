-- One row per GPU model, with its peaks.
{% set measured_figures = [
    'bandwidth_bytes_per_second', 'fp64_flops', 'fp32_flops', 'fp16_flops', 'packed_fp32_flops',
    'integer_ops_per_second',
] %}
{% set tensor_figures = [
    'tensor_fp64_flops', 'tensor_tf32_flops', 'tensor_fp16_flops', 'tensor_int8_flops',
] %}

with names as (
    select * from {{ ref('int_gpu_names') }}
),

measured as (
    select
        names.gpu_model,
        'mixbench' as origin,
        unnest({{ measured_figures }}) as figure,
        unnest([{{ measured_figures | join(', ') }}]) as amount,
        false as is_unconfirmed
    from {{ ref('stg_hardware__mixbench_runs') }} as runs
    inner join names on {{ gpu_name_key('runs.gpu_model') }} = names.name_key
),

stated as (
    select * from {{ source('settings', 'gpu_figures') }}
    union all by name
    select * from measured
    where amount is not null
),

chosen as (
    select
        *,
        list_position(['setting', 'mixbench', 'shipped'], origin) as precedence,
        amount / max(amount) filter (origin = 'shipped') over (partition by gpu_model, figure)
            as multiple_of_shipped
    from stated
    -- Of several runs the best counts, since other work on the card can only lower a result.
    qualify row_number() over (partition by gpu_model, figure order by precedence, -amount) = 1
),

figures as (
    select
        gpu_model,
        max(amount) filter (figure = 'boost_clock_mhz') as boost_clock_mhz,
        coalesce(max(amount) filter (figure = 'tensor_clock_mhz'), boost_clock_mhz)
            as tensor_clock_mhz,
        {% for figure in measured_figures + tensor_figures %}
            max(amount) filter (figure = '{{ figure }}') as {{ figure }},
        {% endfor %}
        list(figure order by figure) filter (is_unconfirmed) as unconfirmed_figures,
        list(figure order by figure) filter (origin = 'mixbench') as measured_figures,
        list(figure order by figure) filter (origin = 'setting') as configured_figures,
        list(figure order by figure) filter (multiple_of_shipped not between 0.5 and 1.5)
            as outlying_figures,
        arg_min(origin, precedence) as peak_source
    from chosen
    group by gpu_model
),

models as (
    select
        gpu_model,
        list(name_key order by name_key) as name_keys
    from names
    group by gpu_model
)

select
    models.gpu_model,
    figures.boost_clock_mhz,
    figures.tensor_clock_mhz,
    {% for figure in measured_figures + tensor_figures %}
        figures.{{ figure }},
    {% endfor %}
    figures.fp64_flops / figures.bandwidth_bytes_per_second as fp64_balance_flops_per_byte,
    figures.peak_source,
    {% for kind in ['unconfirmed', 'measured', 'configured', 'outlying'] %}
        coalesce(figures.{{ kind }}_figures, []) as {{ kind }}_figures,
    {% endfor %}
    models.name_keys
from models
left join figures on models.gpu_model = figures.gpu_model
