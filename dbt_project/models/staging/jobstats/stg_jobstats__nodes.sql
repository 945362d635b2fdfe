-- One row per node of a Jobstats summary.
select * from {{ source('raw', 'jobstats_nodes') }}
