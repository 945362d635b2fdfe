{# Whose each device was at each moment of a day, from `devices` and that day's `holdings`. #}

{# The kernel's number for Slurm's CPU `id`. Slurm counts socket by socket, with a core's threads
   side by side. Linux lists every core's first thread first, and on some boards takes the
   sockets in turn. #}
{% macro kernel_cpu(id, cpu_count) -%}
    {% set core = '(' ~ id ~ ' // holdings.threads_per_core)' %}
    {% set core_count = '(' ~ cpu_count ~ ' // holdings.threads_per_core)' %}
    {% set per_socket = 'nullif(' ~ core_count ~ ' // nullif(holdings.socket_count, 0), 0)' %}
    case holdings.cpu_numbering
        when 'slurm' then {{ id }}
        when 'interleaved' then {{ id }} % holdings.threads_per_core * {{ core_count }}
            + {{ core }} % {{ per_socket }} * holdings.socket_count + {{ core }} // {{ per_socket }}
        else {{ id }} % holdings.threads_per_core * {{ core_count }} + {{ core }}
    end
{%- endmacro %}
