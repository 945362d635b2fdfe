-- One row per GPU of a Jobstats summary.
select * from {{ source('raw', 'jobstats_gpus') }}
