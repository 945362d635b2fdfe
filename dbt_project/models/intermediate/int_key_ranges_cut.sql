-- One row per range of attempts' keys whose jobs and devices fit the memory limit together.
-- A card's or NIC's tallies weigh about as much as an attempt does, and a row of statistics little.
{% set job_weight = 20 %}
{% set row_weights = {'rooflines': job_weight, 'traffic': job_weight, 'statistics': 1} %}

with weights as (
    select
        job_key,
        {{ job_weight }} as weight
    from {{ ref('int_attempts_sized') }}
    {% for name, weight in row_weights.items() %}
        union all
        select
            job_key,
            {{ weight }} * count(*) as weight
        from {{ rolled(name) }}
        where job_key is not null
        group by job_key
    {% endfor %}
),

placed as (
    select
        weights.job_key,
        (sum(sum(weights.weight)) over (order by weights.job_key rows unbounded preceding) - 1)
        // ({{ job_weight }} * any_value(lake.jobs_per_slice)) as place
    from weights
    cross join {{ source('settings', 'lake') }} as lake
    group by weights.job_key
)

select
    row_number() over (order by place) - 1 as slice,
    min(job_key) as first_key,
    max(job_key) as last_key
from placed
group by place
