select * from {{ source('simulations', 'groups') }}
order by scenario, policy, backfill, seed, dimension, job_group
