select * from {{ scoped_rollup('timelines') }}
order by job_key
