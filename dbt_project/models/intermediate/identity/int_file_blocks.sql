-- One row per block and file with records of it. A block is stale when these rows change, so
-- `stamp` covers all that decides how the file's records are read.
with parts as (
    select
        id_block,
        file_id,
        weight,
        0 as moves
    from {{ ref('int_files_indexed') }}
    union all
    select
        unnest([first_block, id_block]) as id_block,
        file_id,
        0 as weight,
        hash(moved) as moves
    from {{ ref('int_records_moved') }} as moved  -- noqa: AL05
),

files as (
    select
        file_id,
        hash(placed) as facts
    from {{ ref('int_files_placed') }} as placed  -- noqa: AL05
)

select
    parts.id_block,
    parts.file_id,
    sum(parts.weight) as weight,
    hash(files.facts, sum(parts.moves)) as stamp
from parts
inner join files on parts.file_id = files.file_id
group by parts.id_block, parts.file_id, files.facts
order by parts.id_block
