-- One row per library of a set or of XALT's database.
select * from {{ source('raw', 'xalt_libraries') }}
