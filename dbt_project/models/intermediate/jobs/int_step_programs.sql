-- One row per attempt and command that its steps ran.
select
    id_block,
    job_key,
    step_name,
    if(submit_line like '%srun %', submit_line, null) as submit_line,
    sum(elapsed_seconds)::double as elapsed_seconds
from {{ ref('int_steps_merged') }}
where job_key is not null and step_id not in ('batch', 'extern')
group by all
