{# Grouping by a hash is twice as fast, so only rows that share one are compared. #}
{% test one_row_per(model, columns) %}
select {{ columns | join(', ') }}
from {{ new_rows_of(model) }}
where hash({{ columns | join(', ') }}) in (
    select hash({{ columns | join(', ') }}) from {{ new_rows_of(model) }}
    group by all having count(*) > 1
)
group by all
having count(*) > 1
{% endtest %}
