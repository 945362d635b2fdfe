-- One row per distinct program that XALT saw. `stamp` covers all that its category can rest on.
{% set facts = [
    'executable', 'script', 'is_in_container', 'container_image', 'own_module', 'modules',
    'library_set', 'build_uuid', 'script_user', 'is_unended_script'
] %}

with recorded as (
    select
        program_key,
        'xalt' as source,
        {% for fact in facts %}
            any_value({{ fact }}) as {{ fact }},
        {% endfor %}
        min(run_uuid) filter (fingerprint is not null) as run_uuid
    from {{ ref('int_xalt_runs_merged') }}
    group by program_key
),

library_sets as (
    select
        library_set,
        hash(sum(distinct hash(path))) as stamp
    from {{ ref('stg_xalt__libraries') }}
    group by library_set
),

builds as (
    select
        links.build_uuid,
        sum(distinct library_sets.stamp) as stamp
    from {{ ref('stg_xalt__links') }} as links
    inner join library_sets using (library_set)
    group by links.build_uuid
),

stamped as (
    select
        recorded.*,
        hash(recorded.program_key, library_sets.stamp, builds.stamp) as own_stamp
    from recorded
    left join library_sets using (library_set)
    left join builds using (build_uuid)
)

select
    * exclude (own_stamp),
    if(
        is_unended_script,
        sum(own_stamp) over (partition by executable, script, script_user),
        own_stamp
    ) as stamp
from stamped
