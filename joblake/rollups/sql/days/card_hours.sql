-- One row per host and hour, for its GPUs. The slices of a GPU repeat its power.
with by_device as (
    select
        segments.device_id,
        steps.hour,
        {% for name, metric in [('load', 'load_ratio'), ('power', 'power_watts')] %}
            {% set covered = 'sum(' ~ metric ~ '.n * ' ~ sample_us() ~ ')' %}
            least({{ covered }}, 3600000000)::hugeint as {{ name }}_us,
            {{ name }}_us * sum({{ metric }}.total::bigint * {{ sample_us() }}::hugeint)
            // nullif({{ covered }}, 0) // 1000000
                as {{ name }}_by_us{% if not loop.last %},{% endif %}
        {% endfor %}
    from segments
    {{ join_steps() }}
    group by all
),

by_card as (
    select
        cluster,
        host,
        hour,
        sum(load_us) filter (not is_mig) as sampled_us,
        sum(load_by_us) filter (not is_mig) as busy_us,
        max(power_by_us) as microjoules
    from by_device
    inner join devices using (device_id)
    group by cluster, host, hour, split_part(device_name, '/', 1)
)

select
    cluster,
    host,
    hour,
    sum(sampled_us)::bigint as sampled_us,
    sum(busy_us)::bigint as busy_us,
    sum(microjoules)::bigint as microjoules
from by_card
group by all
