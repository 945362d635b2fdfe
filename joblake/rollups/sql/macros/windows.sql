{# A job's load over the last stretch before a moment. The build, the watch and backtests all
   judge by the query `windows`, and differ only in their `moments`. #}

{% macro window_columns() %}
    {% set columns = {} %}
    {% for resource, device in [('gpu', 'gpu'), ('cpu', 'core')] %}
        {% for length in ['short', 'long'] %}
            {% set own = "resource = '" ~ resource ~ "' and length = '" ~ length ~ "'" %}
            {% set start = resource ~ '_' ~ length ~ '_' %}
            {% for figure in (['load', 'peak'] if resource == 'gpu' else ['load']) %}
                {% do columns.update({
                    start ~ figure ~ '_ratio': (figure ~ '_ratio', own, 'double'),
                    start ~ figure ~ '_by_node': (figure ~ '_by_node', own, 'map(varchar, double)'),
                    start ~ figure ~ '_by_' ~ device:
                        (figure ~ '_by_device', own, 'map(varchar, double)'),
                }) %}
            {% endfor %}
            {% do columns.update({
                start ~ 'coverage_ratio': ('coverage_ratio', own, 'double'),
                start ~ 'attribution': ('attribution', own, 'varchar'),
                'is_' ~ start ~ 'certain': ('is_certain', own, 'boolean'),
                start ~ 'sampled_at': ('sampled_at', own, 'timestamptz'),
            }) %}
        {% endfor %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}
