{{ config(meta={'is_sorted': false}) }}

select * from {{ ruled('indicators') }}
where {{ in_key_range() }}
