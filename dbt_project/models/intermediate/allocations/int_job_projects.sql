-- One row per attempt that has a project.
select
    jobs.job_key,
    projects.* exclude (id_block, cluster, account, job_date)
from {{ scoped('int_jobs') }} as jobs
inner join {{ scoped('int_account_projects') }} as projects
    on
        jobs.id_block = projects.id_block
        and jobs.cluster = projects.cluster
        and lower(jobs.account) = projects.account
        and jobs.job_date is not distinct from projects.job_date
