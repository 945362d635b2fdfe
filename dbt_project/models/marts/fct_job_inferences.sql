{{ config(meta={'is_sorted': false}) }}

select * from {{ ruled('inferences') }}
where {{ in_key_range() }}
