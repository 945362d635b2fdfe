models:
  - name: rpt_telemetry_hosts
    config:
      meta:
        needs: [rollups.hosts]
        pseudonymous:
          kept: [cluster, host, sample_kind, node_name]
    description: >
      One row per host in the samples and kind of sample, with how many of them went to a job.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_telemetry_hosts
          arguments: { columns: [cluster, host, sample_kind] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster of its node, or else of its samples.
      - name: host
        data_type: varchar
        description: Its name in lower case, without a port, and without its domain unless [hosts] has that.
      - name: sample_kind
        data_type: varchar
        description: gpu, cpu, memory, storage, nic or job.
      - name: node_name
        data_type: varchar
        description: The node that Slurm knows by this name.
      - name: is_matched
        data_type: boolean
        description: A snapshot, or a job on a day with samples, names this host. If not, see the setting hosts.
      - name: device_count
        data_type: bigint
        description: The most devices sampled in a day.
      - name: first_sampled_at
        data_type: timestamptz
        description: Its first sample.
      - name: last_sampled_at
        data_type: timestamptz
        description: Its last.
      - name: sample_count
        data_type: bigint
        description: Its samples, without repeats.
      - name: attributed_count
        data_type: bigint
        description: Those taken while the device was some job's.
      - name: ambiguous_count
        data_type: bigint
        description: Those taken while it may have been, but nothing says whose. They count for no job.
      - name: distrusted_count
        data_type: bigint
        description: Samples whose date, or some of whose readings, cannot be true and are not used.
      - name: distrust_reasons
        data_type: varchar
        description: >
          Why, separated by commas: blank_activity, mixed_gpus, power_stuck, profiling_stuck,
          utilization_stuck or wrong_date.
