-- One row per started attempt, with all that a rule can ask about.
select *
from {{ scoped('int_jobs') }}
inner join {{ ref('int_job_shapes') }} using (job_key)
inner join {{ ref('int_job_measures') }} using (job_key)
left join {{ ref('int_job_windows') }} using (job_key)
