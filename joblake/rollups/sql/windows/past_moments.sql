-- One row per job in `jobs` and pass that a watch would have made over it on one day.
{% set every, day_start = "getvariable('pass_seconds')", "getvariable('day_start')" %}
select
    *,
    moment as known_until
from (
    select
        job_key,
        start_second,
        gpu_count,
        cpu_count,
        unnest(generate_series(
            (greatest(start_second + 1, {{ day_start }}) - 1) // {{ every }} + 1,
            (least(end_second, {{ day_start }} + 86400) - 1) // {{ every }}
        )) * {{ every }} as moment
    from jobs
) as passes
