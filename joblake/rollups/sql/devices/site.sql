-- One row, with the settings on which one table's rollups depend.
{% set is_network = "getvariable('sample_table') = 'nic_samples'" %}
select
    (select list_sort(list({{ full_host('host') }})) from settings.hosts)
        as named_hosts,
    if({{ is_network }}, 0.001 / pause_clock_ghz, null) as pause_cycle_us,
    if({{ is_network }}, 0.001 * infiniband_tick_ns, null) as wait_tick_us
from settings.lake
