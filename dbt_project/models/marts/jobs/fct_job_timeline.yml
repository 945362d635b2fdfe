models:
  - name: fct_job_timeline
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.timelines]
        visible_to: job
        pseudonymous:
          kept: [job_key, metric]
    description: >
      One row per attempt, metric and stretch of time with samples. An attempt has at most 100, each
      of five minutes or a multiple. The metrics are those of load, memory, power and transfers.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_timeline
          arguments: { columns: [job_key, metric, started_at] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_timeline_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: metric
        data_type: varchar
        description: As in fct_job_metrics.
      - name: started_at
        data_type: timestamptz
        description: The start of the stretch.
      - name: duration_seconds
        data_type: bigint
        description: Its length.
      - name: mean_value
        data_type: double
        description: The mean of its devices' five-minute means.
      - name: min_value
        data_type: double
        description: The least of those.
      - name: max_value
        data_type: double
        description: The greatest of those.
      - name: device_count
        data_type: bigint
        description: The devices that were sampled.

  - name: fct_job_device_timeline
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.device_timelines]
        visible_to: job
        pseudonymous:
          kept: [job_key, node_name, device_name, resource]
    description: >
      One row per attempt and sampled card, and per attempt and node for its CPUs, with the load
      over the stretches of fct_job_timeline.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_device_timeline
          arguments: { columns: [job_key, node_name, device_name] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
      - name: node_name
        data_type: varchar
        description: The node.
      - name: device_name
        data_type: varchar
        description: The card, as in fct_job_device_metrics, or cpus for those that it held on the node.
      - name: resource
        data_type: varchar
        description: Either gpu or cpu.
      - name: started_at
        data_type: timestamptz
        description: The start of the first stretch, which is up to five minutes before the attempt's.
      - name: step_seconds
        data_type: bigint
        description: The length of each stretch.
      - name: load_ratios
        data_type: decimal(3, 2)[]
        description: The mean of the samples in each stretch, to a hundredth. Null for one without any.
      - name: is_shared
        data_type: boolean
        description: Other jobs' load is in it, or it is a MIG slice's card.
