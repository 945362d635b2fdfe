-- One row per job in `jobs`, with its end as the moment at which it is judged.
select
    job_key,
    start_second,
    end_second as moment,
    end_second as known_until,
    gpu_count,
    cpu_count
from jobs
