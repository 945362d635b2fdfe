-- One row per job of a trace.
select * from {{ source('raw', 'trace_jobs') }}
