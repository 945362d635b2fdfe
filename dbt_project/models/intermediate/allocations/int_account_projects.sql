-- One row per block, account and day on which a job of it started, with the account's project.
-- Outside every allocation's dates it has the nearest's.
with allocations as (
    select * from {{ ref('int_allocation_accounts') }}
    where origin <> 'slurm'
),

jobs as materialized (
    select distinct
        id_block,
        cluster,
        lower(account) as account,
        job_date
    from {{ ref('int_jobs') }}
    where lower(account) in (select account from allocations)
),

days as (
    select distinct
        cluster,
        account,
        job_date
    from jobs
),

candidates as (
    select
        allocations.*,
        days.job_date,
        greatest(allocations.start_date - days.job_date, days.job_date - allocations.end_date, 0)
            as days_away
    from days
    inner join allocations using (cluster, account)
    qualify rank() over (partition by cluster, account, job_date order by depth, days_away) = 1
),

-- ColdFront's API has no description or field, so a sheet can add them.
projects as (
    select
        cluster,
        account,
        job_date,
        {% for fact in ['title', 'description', 'field_of_science', 'pi'] %}
            arg_min({{ fact }}, precedence) as {{ fact }},
        {% endfor %}
        arg_min(project, (not has_project_name, precedence)) as project
    from candidates
    group by all
)

select
    jobs.id_block,
    projects.*
from jobs
inner join projects
    on
        jobs.cluster = projects.cluster
        and jobs.account = projects.account
        and jobs.job_date is not distinct from projects.job_date
