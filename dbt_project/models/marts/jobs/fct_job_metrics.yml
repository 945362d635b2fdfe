models:
  - name: fct_job_metrics
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.statistics]
        visible_to: job
        pseudonymous:
          kept: [job_key, metric, attribution]
    description: >
      One row per attempt and metric, over the samples of all its devices together. Running attempts
      are included.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_metrics
          arguments: { columns: [job_key, metric] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_metrics_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: metric
        data_type: varchar
        description: What was measured, ending in its unit. The telemetry guide lists them.
      - name: sample_count
        data_type: bigint
        description: The values that the figures are of. For a counter each is the rate since the sample before.
      - name: min_value
        data_type: double
        description: The least.
      - name: max_value
        data_type: double
        description: The greatest.
      - name: mean_value
        data_type: double
        description: Their mean.
      - name: median_value
        data_type: double
        description: Their median, to within 0.01 for a ratio and 2% otherwise. Null unless is_exact.
      - name: stddev_value
        data_type: double
        description: Their population standard deviation.
      - name: idle_ratio
        data_type: double
        description: For gpu_utilization_ratio and the cpu_busy ratios, the share of values below 0.01.
      - name: coverage_ratio
        data_type: double
        description: The share of the time of the devices that it held for which there are values.
      - name: load_correlation
        data_type: double
        description: For the load of cards or cores, the mean of how each one's five-minute means correlate with those of the attempt's others, from -1 to 1. Null for one device, a flat load or under 30 minutes.
      - name: reset_count
        data_type: bigint
        description: How often a counter of these devices began again at zero, which loses what it counted since its last sample.
      - name: attribution
        data_type: varchar
        description: "The weakest evidence used, of: prolog_uuid, job_label, slurm_index, whole_node, only_job, shared_node."
      - name: is_shared
        data_type: boolean
        description: Other jobs used the same device for some of the time, so the figures blame nobody.
      - name: is_exact
        data_type: boolean
        description: False if the attempt reached the lake after its samples had expired, and was given whole five-minute sums.
      - name: device_count
        data_type: bigint
        description: The cards, cores, ports or disks. For a rate, the mean times this is their total.
