-- One row per attempt with profiling counters.
with figures as (
    select
        job_key,
        count(*) as card_count,
        {{ roofline_columns('coalesce(nullif(max(gpu_count), 0), count(*))') }}
    from {{ ref('int_gpu_rooflines') }} as cards
    group by job_key
)

select * exclude (arithmetic) from figures
