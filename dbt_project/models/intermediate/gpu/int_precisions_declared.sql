-- One row per attempt that an entry of [[tensor_precisions]] matches.
with entries as (
    select * from {{ source('settings', 'tensor_precisions') }}
)

select
    attempts.job_key,
    arg_min(entries.declared_precision, entries.entry_number) as declared_precision
from {{ scoped('int_jobs') }} as attempts
inner join entries
    on
        attempts.cluster glob coalesce(entries.cluster, '*')
        {% for field in ['partition_name', 'account', 'user_name', 'job_name'] %}
            and coalesce(attempts.{{ field }}, '') glob coalesce(entries.{{ field }}, '*')
        {% endfor %}
group by attempts.job_key
