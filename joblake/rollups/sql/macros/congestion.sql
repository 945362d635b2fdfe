{# Where a day's pauses came from, minute by minute. It needs the day's `links` to switches. #}

{# Scaled. A node pauses in a minute if one of its NICs is paused for this share of it. #}
{% macro paused_from() -%}
    10000
{%- endmacro %}

{% macro job_nics() -%}
    select
        job_key,
        party,
        device_id,
        bool_or(is_shared) as is_shared,
        min(earliest_us) as from_us,
        max(to_second) * 1000000 as to_us
    from claims
    inner join (select distinct job_key, party from holdings) as parties using (job_key)
    group by all
{%- endmacro %}

{% macro node_sums() -%}
    count(*) as node_count,
    count(*) filter (is_paused) as paused_count,
    coalesce(sum(pause) filter (is_paused), 0)::bigint as pause_total
{%- endmacro %}

{# Whether the nodes of `whole` that are not `part`'s pause as `part`'s do: at least half of them,
   and at least a tenth as much. #}
{% macro others_pause_too(whole, part) -%}
    (
        {{ whole }}.paused_count > {{ part }}.paused_count
        and 2 * ({{ whole }}.paused_count - {{ part }}.paused_count)
        >= {{ whole }}.node_count - {{ part }}.node_count
        and 10 * ({{ whole }}.pause_total - {{ part }}.pause_total) * {{ part }}.paused_count
        >= {{ part }}.pause_total * ({{ whole }}.paused_count - {{ part }}.paused_count)
    )
{%- endmacro %}
