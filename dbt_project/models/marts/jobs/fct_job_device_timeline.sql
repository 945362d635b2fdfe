select * from {{ scoped_rollup('device_timelines') }}
order by job_key
