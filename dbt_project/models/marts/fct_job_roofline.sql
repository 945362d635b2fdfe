with figures as (
    select
        job_key,
        count(*) as card_count,
        {{ roofline_columns('coalesce(nullif(max(gpu_count), 0), count(*))') }}
    from {{ ref('int_cards_rated') }} as cards
    where {{ in_key_range() }}
    group by job_key
)

select * exclude (arithmetic) from figures
