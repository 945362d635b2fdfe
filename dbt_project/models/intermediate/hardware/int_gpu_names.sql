-- One row per name of a GPU model. A measured device that no table knows is a model of its own.
with names as (
    select
        gpu_name,
        gpu_model,
        if(origin = 'setting', 1, 2) as precedence
    from {{ source('settings', 'gpu_names') }}
    union all
    select
        gpu_model as gpu_name,
        gpu_model,
        3 as precedence
    from {{ ref('stg_hardware__mixbench_runs') }}
)

select
    {{ gpu_name_key('gpu_name') }} as name_key,
    arg_min(gpu_model, (precedence, gpu_model)) as gpu_model
from names
where name_key is not null
group by name_key
