{# Nothing is gained or lost between two models, for any value of `per`. #}
{% test sums_match(model, other, per, columns) %}
{% set own, others = (new_rows_of(model), new_rows_of(other)) if per == 'job_key' else (model, other) %}
with signed as (
    select {{ per }}{% for column in columns %}, {{ column }}{% endfor %} from {{ own }}
    union all
    select {{ per }}{% for column in columns %}, -{{ column }}{% endfor %} from {{ others }}
)

select {{ per }}
from signed
group by {{ per }}
having {% for column in columns %}sum({{ column }}) <> 0{{ ' or ' if not loop.last }}{% endfor %}
{% endtest %}
