-- One row per library or kept variable of a run.
select * from {{ source('raw', 'xalt_run_details') }}
