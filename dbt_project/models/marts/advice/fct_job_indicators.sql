select * from {{ ruled('indicators') }}
order by job_key
