-- One row per block and UTC day with samples on which its jobs may have run. A new day of samples
-- then leaves the blocks of earlier times alone.
{# A corrected time zone can move a job by over a day. #}
{% set margin_seconds = 3 * 86400 %}

with spans as (
    select
        indexed.id_block,
        epoch(min(indexed.first_started_at)) as first_second,
        epoch(max(greatest(
            indexed.latest_at, indexed.held_until_at,
            if(indexed.has_unfinished_job, files.observed_at, null)
        ))) as last_second,
        indexed.file_id
    from {{ ref('int_files_indexed') }} as indexed
    inner join {{ ref('int_files_placed') }} as files on indexed.file_id = files.file_id
    group by indexed.id_block, indexed.file_id
),

-- A record that is moved brings the times of its first block along.
blocks as (
    select
        id_block,
        min(first_second) as first_second,
        max(last_second) as last_second
    from (
        select * from spans
        union all
        select distinct spans.* replace (moved.id_block as id_block)
        from {{ ref('int_records_moved') }} as moved
        inner join spans on moved.file_id = spans.file_id and moved.first_block = spans.id_block
    ) as own_or_moved
    group by id_block
)

select distinct
    blocks.id_block,
    days.day_start
from blocks
inner join {{ ref('stg_lake__sample_days') }} as days
    on
        blocks.first_second - {{ margin_seconds }} <= days.day_start
        and blocks.last_second + {{ margin_seconds }} >= days.day_start
