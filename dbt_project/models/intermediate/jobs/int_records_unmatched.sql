-- One row per step or report whose job is in no dump.
{% for kind, rows, job_id, detail, started_at in [
    ('step', ref('int_steps_merged'), 'unmatched_job_id', 'step_id', 'started_at'),
    ('epilog_report', scoped('int_gpu_reports_attached'), 'job_id', 'node', 'seen_at'),
    ('node_report', ref('int_node_reports_attached'), 'job_id_raw::varchar', 'node', 'seen_at'),
] %}
    select
        id_block,
        '{{ kind }}' as record_kind,
        cluster,
        {{ job_id }} as job_id,
        {{ detail }} as detail,
        {{ started_at }} as started_at
    from {{ rows }}
    where job_key is null
    {% if not loop.last %}union all{% endif %}
{% endfor %}
