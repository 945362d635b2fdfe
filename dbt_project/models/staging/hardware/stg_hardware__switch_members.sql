-- One row per switch of Slurm's topology, or row of a site's table.
select * from {{ source('raw', 'switch_members') }}
