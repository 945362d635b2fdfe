select * from {{ ruled('tags') }}
order by job_key
