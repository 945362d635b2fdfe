-- One row per table of samples and UTC day.
select * from {{ source('raw', 'sample_days') }}
