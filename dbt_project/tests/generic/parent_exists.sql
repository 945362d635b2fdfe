{# dbt's `relationships`, for the rows that this build wrote. #}
{% test parent_exists(model, column_name, to) %}
select {{ column_name }}
from {{ new_rows_of(model) }}
anti join {{ new_rows_of(to) }} using ({{ column_name }})
where {{ column_name }} is not null
{% endtest %}
