-- One row per process on a GPU in a report of the node collector.
select * from {{ source('raw', 'node_processes') }}
