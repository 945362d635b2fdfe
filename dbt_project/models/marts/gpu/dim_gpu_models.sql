select * from {{ ref('int_gpu_models') }}
order by gpu_model
