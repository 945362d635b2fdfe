-- One row per range of job ids whose sightings and steps fit the memory limit together.
-- Any text is in one of them. A sample chooses the cuts, since all ids are too many to sort.
{% set steps_per_job = 3 %}
{% set stride = 'lake.jobs_per_slice // 1000 + 1' %}

with weights as (
    {% for model, weight in [('int_sightings_named', steps_per_job), ('stg_slurm__steps', 1)] %}
        select
            seen.job_id,
            {{ weight }} * ({{ stride }}) / ({{ steps_per_job }} * lake.jobs_per_slice) as share
        from {{ ref(model) }} as seen
        cross join {{ source('settings', 'lake') }} as lake
        where hash(seen.file_id, seen.record_number) <= ({{ 2**64 - 1 }} // ({{ stride }}))::ubigint
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
),

placed as (
    select
        job_id,
        floor(sum(share) over (order by job_id)) as place
    from weights
),

ranges as (
    select
        row_number() over in_order - 1 as slice,
        coalesce(lag(max(job_id)) over in_order || chr(0), '') as first_id,
        if(lead(place) over in_order is null, chr(1114111), max(job_id)) as last_id
    from placed
    group by place
    window in_order as (order by place)
),

aliases as materialized (
    select
        job_id,
        job_id_raw::varchar as raw_id
    from {{ ref('int_sightings_named') }}
    where raw_id <> job_id
)

select
    ranges.slice,
    ranges.first_id,
    ranges.last_id,
    least(ranges.first_id, min(aliases.raw_id)) as lowest_id,
    greatest(ranges.last_id, max(aliases.raw_id)) as highest_id
from ranges
left join aliases on aliases.job_id between ranges.first_id and ranges.last_id
group by ranges.slice, ranges.first_id, ranges.last_id
