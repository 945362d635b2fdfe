-- One row per attempt and inference that matches it.
select * from {{ ruled('inferences') }}
