-- One row per attempt and card that the node collector saw, from the report that knew most.
-- There can be several: the prolog's, an epilog's that timed out, and one recovered later.
with stored as (
    select
        file_id,
        record_number,
        slurm_index,
        count(*) as stored_count,
        count(*) filter (is_running) as running_count,
        min(epoch_ms(started_at) + duration_milliseconds) filter (not is_running)
            as first_end_millisecond
    from {{ of_scoped_files('stg_collector__processes') }}
    group by all
),

cards as (
    select
        reports.job_key,
        cards.* replace (reports.id_block as id_block),
        cards.process_count - coalesce(stored.stored_count, 0) as quarantined_count,
        cards.process_count - coalesce(stored.running_count, 0) as finished_count,
        stored.first_end_millisecond,
        cards.hook = 'epilog' and cards.unmeasured_reason is null as is_read
    from {{ of_scoped_files('stg_collector__gpus') }} as cards
    inner join {{ ref('int_node_reports_attached') }} as reports using (file_id, record_number)
    left join stored using (file_id, record_number, slurm_index)
    where reports.job_key is not null
)

select
    * replace (
        {% for fact in ['uuid', 'serial', 'minor', 'nvml_index', 'model', 'memory_bytes'] %}
            first_value({{ fact }} ignore nulls) over best_first as {{ fact }},
        {% endfor %}
        first_value(matched_by ignore nulls) over best_first as matched_by
    )
from cards
window
    best_first as (
        partition by job_key, node, slurm_index
        -- An epilog that ran twice found the buffer cleared, and the prolog's note gone.
        order by
            is_read desc, hook = 'epilog' desc, prolog_at is null, process_count desc, read_at asc,
            file_id asc, record_number asc
        rows between unbounded preceding and unbounded following
    )
qualify row_number() over best_first = 1
