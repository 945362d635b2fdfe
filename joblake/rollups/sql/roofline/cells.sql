-- One row per slot, pipe and cell of the heatmap, with its count of active samples. They are placed
-- as the paper places them, which is pipe 0, and by their busiest pipe. Work is a share of the
-- pipe's peak, times the clock in MHz if `is_clocked`.
{% for is_papers in (true, false) %}
    select
        slot_id,
        pipe_number::tinyint as pipe_number,
        is_clocked,
        {{ cell_of('work / 1e6') }} as work_cell,
        {{ cell_of('work / nullif(given_dram, 0)') }} as intensity_cell,
        count(*)::integer as sample_count
    from (
        select
            slot_id,
            given_dram,
            {% if is_papers %}
                0 as pipe_number, false as is_clocked, given_fp64::double as work
            {% else %}
                case given_busiest
                    {% for pipe in pipes() %}
                        when given_{{ pipe }} then {{ loop.index }}
                    {% endfor %}
                end as pipe_number,
                given_clock is not null as is_clocked,
                given_busiest * coalesce(given_clock / 1e6, 1) as work
            {% endif %}
        from tallied
    ) as placed
    where work is not null
    group by all
    {{ 'union all' if is_papers }}
{% endfor %}
