{% test ratios_run_from_0_to_1(model) %}
select *
from {{ new_rows_of(model) }}
where least(*columns('_ratio$')) < 0 or greatest(*columns('_ratio$')) > 1
{% endtest %}
