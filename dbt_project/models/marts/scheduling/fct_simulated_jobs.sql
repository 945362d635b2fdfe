select * from {{ source('simulations', 'jobs') }}
