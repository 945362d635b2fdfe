-- One row per run_uuid and thing that XALT recorded apart from the run itself.
-- A database's key that two databases gave to different things ties nothing together.
with numbered as (
    select
        cluster,
        run_id,
        min(run_uuid) as run_uuid
    from {{ ref('stg_xalt__runs') }}
    where run_id is not null
    group by all
    having min(run_uuid) = max(run_uuid)
),

objects as (
    select
        cluster,
        object_id,
        min(path) as path
    from {{ ref('stg_xalt__libraries') }}
    where object_id is not null
    group by all
    having min(path) = max(path)
),

details as (
    select
        cluster,
        run_id,
        run_uuid,
        'package' as kind,
        package_name as text,
        path
    from {{ ref('stg_xalt__packages') }}
    union all
    select
        joined.cluster,
        joined.run_id,
        null as run_uuid,
        case
            when joined.object_id is not null then 'library'
            else if(joined.modules is null, 'container', 'modules')
        end as kind,
        coalesce(objects.path, joined.modules, joined.container_image) as text,
        objects.path
    from {{ ref('stg_xalt__run_details') }} as joined
    left join objects
        on
            joined.object_id = objects.object_id
            and joined.cluster is not distinct from objects.cluster
)

select distinct
    coalesce(details.run_uuid, numbered.run_uuid) as run_uuid,
    kind,
    text,
    path
from details
left join numbered
    on
        details.run_id = numbered.run_id
        and details.cluster is not distinct from numbered.cluster
where text is not null
