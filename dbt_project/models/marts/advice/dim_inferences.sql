select
    rules.*,
{% for verdict in ['matched', 'unmatched', 'unjudged'] %}
    coalesce(sum(verdicts.{{ verdict }}_count), 0)::bigint
        as {{ verdict }}_count{{ ',' if not loop.last }}
{% endfor %}
from {{ source('settings', 'rules') }} as rules
left join {{ ref('int_verdicts_counted') }} as verdicts on rules.inference = verdicts.inference
group by all
order by inference
