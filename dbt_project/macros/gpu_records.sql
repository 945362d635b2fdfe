{# What NVIDIA's driver keeps for a card, although NVML reports their sum as the buffer's size. #}
{% macro kept_finished_count() -%}
    128
{%- endmacro %}

{% macro kept_running_count() -%}
    3872
{%- endmacro %}

{# A process cannot last longer than its job, and the hour that it can then take to die. #}
{% macro outlasts(attempt, milliseconds) -%}
    coalesce(
        not {{ attempt }}.is_unfinished
        and ({{ milliseconds }}) // 1000
        > {{ span_seconds(attempt) }} + 3600 + {{ clock_skew_seconds() }}
        + {{ attempt }}.clock_doubt_seconds,
        false
    )
{%- endmacro %}

{# A stated capacity can be rounded. No card has 8 TiB. #}
{% macro overfills(used_bytes, total_bytes) -%}
    coalesce({{ used_bytes }} > least(1.1::double * nullif({{ total_bytes }}, 0), 2 ** 43), false)
{%- endmacro %}

{# Some sources count the driver's own reserve as used, which stays under this on an idle card. #}
{% macro idle_card_bytes() -%}
    {{ 2 ** 30 }}
{%- endmacro %}
