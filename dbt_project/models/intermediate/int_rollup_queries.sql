-- One row per query that rolls up a day of samples. They are compiled here, once, and can then
-- run on any connection: joblake.rollups runs them for each day that has changed.
{% set queries = {
    'series': rollup_series, 'devices': rollup_devices, 'candidates': rollup_candidates,
    'slots': rollup_slots, 'claims': rollup_claims, 'tagged': rollup_tagged,
    'repeats': rollup_repeats, 'merged': rollup_merged, 'gpu_samples': rollup_gpu_samples,
    'cpu_samples': rollup_cpu_samples, 'memory_samples': rollup_memory_samples,
    'storage_samples': rollup_storage_samples, 'nic_samples': rollup_nic_samples,
    'job_samples': rollup_job_samples, 'scaled': rollup_scaled, 'rivals': rollup_rivals,
    'chosen': rollup_chosen, 'slotted': rollup_slotted, 'measured': rollup_segments,
    'classes': rollup_classes, 'reslotted': rollup_reslotted, 'steps': rollup_steps,
    'claimed': rollup_claimed, 'held': rollup_held, 'bases': rollup_bases, 'sums': rollup_sums,
    'histograms': rollup_histograms, 'points': rollup_points, 'pairs': rollup_pairs,
    'hosts': rollup_hosts, 'card_hours': rollup_card_hours, 'statistics': rollup_statistics,
    'timelines': rollup_timelines, 'metrics': rollup_metrics, 'site': rollup_site,
    'shapes': rollup_shapes, 'tallied': rollup_tallied, 'rooflines': rollup_tallies,
    'gpu_samples_tallied': rollup_gpu_samples_tallied, 'cells': rollup_cells, 'heat': rollup_heat,
    'nic_samples_tallied': rollup_nic_samples_tallied, 'traffic': rollup_tallies,
    'pauses': rollup_pauses, 'node_minutes': rollup_node_minutes, 'congestion': rollup_congestion,
    'switch_hours': rollup_switch_hours, 'loads': rollup_loads, 'windows': rollup_windows,
    'last_moments': rollup_last_moments, 'live_moments': rollup_live_moments,
    'past_moments': rollup_past_moments, 'no_loads': rollup_no_loads,
    'device_timelines': rollup_device_timelines, 'unidentified': rollup_unidentified,
    'rounds': rollup_rounds, 'positioned': rollup_positioned, 'kept_series': rollup_kept_series,
    'twins': rollup_twins, 'counted_once': rollup_counted_once, 'staggered': rollup_staggered,
    'aligned': rollup_aligned, 'distrusted': rollup_distrusted, 'trusted': rollup_trusted,
    'none_distrusted': rollup_none_distrusted, 'warnings': rollup_warnings,
} %}
{% for name, query in queries.items() %}
    select '{{ name }}' as name, $query${{ query() }}$query$ as query
    {% if not loop.last %}union all{% endif %}
{% endfor %}
