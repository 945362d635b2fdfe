{{ config(meta={'is_sorted': false}) }}

select * from {{ ruled('tags') }}
where {{ in_key_range() }}
