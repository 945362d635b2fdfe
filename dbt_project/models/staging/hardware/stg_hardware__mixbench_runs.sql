-- One row per run of mixbench.
select * from {{ source('raw', 'mixbench_runs') }}
