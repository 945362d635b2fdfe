-- One row per ingested file, with how it was read.
select * from {{ source('raw', 'files') }}
