-- One row per attempt with samples, with its load in its last hours.
select * exclude (moment) from {{ scoped_rollup('windows') }}
