-- One row per storage device, producer and instant, with its counters as rates.
{% set first, second = 'read_bytes', 'written_bytes' %}
select
    device_id,
    producer_id,
    sampled_us,
    if({{ first }} is null and {{ second }} is null, null, lag(sampled_us) over in_time)
        as since_us,
    {{ was_reset(first) }} or {{ was_reset(second) }} as is_reset,
    null::double as load_ratio,
    {% for counter in (first, second) %}
        coalesce(deduplicated.{{ counter }}_per_second, {{ counter_rate(counter, '1e13') }})
            as {{ counter }}_per_second{% if not loop.last %},{% endif %}
    {% endfor %}
from deduplicated
{{ in_time() }}
