-- One row per process and attempt under which it was recorded. It counts for at most one.
with claims as (
    select * from {{ scoped('int_gpu_processes_placed') }}
    union all
    select * from {{ ref('int_gpu_processes_placed') }}
    semi join {{ scoped('int_gpu_processes_shared') }} using (process_hash)
    where not {{ in_scope() }}
),

judged as (
    select
        * exclude (process_hash, tiebreak, job_started_at, distance_seconds, misfit),
        was_job_running and row_number() over (
            same_process order by misfit asc, distance_seconds asc, job_started_at desc, job_key asc
        ) = 1 as is_counted,
        bool_or(was_job_running) over same_process as has_owner,
        -- Two jobs ran throughout the process, so the choice between them is a guess.
        misfit = 0 and count(*) filter (misfit = 0) over same_process > 1 as is_contested
    from claims
    window same_process as (
        partition by cluster, card, unnamed_card_number, pid, started_at, tiebreak
    )
)

select * from judged
where {{ in_scope() }}
