{# What each NIC counted between two samples. #}

{# An amount, and the time over which it was counted. #}
{% macro timed_tally(name, amount) -%}
    if(given_interval_us is null, null, {{ amount }}) as tally_{{ name }},
    if(tally_{{ name }} is null, null, given_interval_us) as tally_{{ name }}_us
{%- endmacro %}
