{# Readings of a GPU that cannot be true beside its others. They are judged on `measured`, the
   stored segments, so this costs nothing for each sample and also holds once the samples are gone. #}

{# Scaled. No idle GPU draws this much, though the newest idle above the others' limit. A GPU of
   no known model may be one of those, as may one whose name has no number. #}
{% macro busy_power() -%}
    if(regexp_matches(coalesce(gpu_model, ''), '(?i)b[1-3]00|mi[23]\d\d|^\D*$'), 400, 200) * 1000000
{%- endmacro %}

{% macro highs_of(counters) -%}
    unpack(struct_extract(columns('^({{ counters }})_active_ratio$'), 'high'))
{%- endmacro %}

{# Whether the rows that hold for a test have three samples each, and a tenth of the slot's. #}
{% macro is_frequent(test) -%}
    coalesce(sum(row_count) filter (row_count >= 3 and {{ test }}) >= 0.1 * max(row_count), false)
{%- endmacro %}

{# Of a column of segments, by its name, beside a row of `distrusted` or none. #}
{% macro is_distrusted(name) -%}
    coalesce(distrusted.is_mixed or case
        when {{ name }} in ('load_ratio', 'idle_count') then distrusted.is_load_wrong
        when regexp_matches({{ name }}, '^tally_|_(active|occupancy)_ratio$')
            then distrusted.is_profile_wrong
        when {{ name }} = 'power_watts' then distrusted.is_power_wrong
    end, false)
{%- endmacro %}
