{# The tallies and heatmap cells that the rollups store and the models read. #}

{% macro pipes() -%}
    {{ return(['fp64', 'fp32', 'fp16', 'tensor']) }}
{%- endmacro %}

{# DCGM's names for the tensor cores' work in integers, in half precision and in double. #}
{% macro tensor_parts() -%}
    {{ return(['imma', 'hmma', 'dfma']) }}
{%- endmacro %}

{% macro cell_of_zero() -%}
    (-999)::smallint
{%- endmacro %}

{% macro cell_edge(cell, unit, is_upper) -%}
    if({{ cell }} = {{ cell_of_zero() }}, 0, 2 ** (({{ cell }} + {{ is_upper | int }}) / 2) * {{ unit }})
{%- endmacro %}

{% macro roofline_tallies() -%}
    {% set names = ['samples', 'active', 'clocked', 'dram_samples', 'dram', 'sm_samples', 'sm',
        'intensity', 'intensity_samples', 'roof', 'roof_samples'] + tensor_parts() %}
    {% for pipe in pipes() + ['busiest'] %}
        {% do names.extend([pipe, pipe ~ '_samples', pipe ~ '_memory_bound', pipe ~ '_compared']) %}
        {% do names.extend([pipe ~ '_by_clock', pipe ~ '_unclocked'] if pipe != 'busiest' else []) %}
    {% endfor %}
    {{ return(names) }}
{%- endmacro %}

{% macro ways() -%}
    {{ return(['sent', 'received']) }}
{%- endmacro %}

{# Cassini's classes of frame, with the least and most bytes of each. The last is open, and is
   taken to end at the usual largest jumbo frame. #}
{% macro frame_sizes() -%}
    {{ return({
        '27': (27, 27), '35': (35, 35), '36_to_63': (36, 63), '64': (64, 64),
        '65_to_127': (65, 127), '128_to_255': (128, 255), '256_to_511': (256, 511),
        '512_to_1023': (512, 1023), '1024_to_2047': (1024, 2047), '2048_to_4095': (2048, 4095),
        '4096_to_8191': (4096, 8191), '8192_to_max': (8192, 9216),
    }) }}
{%- endmacro %}

{% macro traffic_tallies() -%}
    {% set names = [] %}
    {% for way in ways() %}
        {% for amount in ['octets', 'packets', 'pause'] %}
            {% do names.extend([way ~ '_' ~ amount, way ~ '_' ~ amount ~ '_us']) %}
        {% endfor %}
        {% for size in frame_sizes() %}{% do names.append(way ~ '_' ~ size) %}{% endfor %}
    {% endfor %}
    {{ return(names) }}
{%- endmacro %}
