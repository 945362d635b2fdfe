models:
  - name: fct_job_bottlenecks
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        visible_to: job
        pseudonymous:
          kept: [job_key, bottleneck]
    description: >
      One row per attempt that ran for a minute or more, with what most likely limited it and the
      figure of each layer. A null figure was not measured, or not for this attempt alone.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_bottlenecks
          arguments: { columns: [job_key] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_bottlenecks_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: bottleneck
        data_type: varchar
        description: One of gpu_compute, gpu_memory, gpu_underused, gpu, idle_gpus, gpu_waiting, network_congestion, network_bandwidth, cpu, one_cpu and storage. Null if nothing stands out. The profiling guide has the rules.
      - name: gpu_utilization_ratio
        data_type: double
        description: As in fct_job_gpu_utilization, unless it is a lower bound or of sparse samples.
      - name: idle_card_count
        data_type: bigint
        description: Its cards below 1%, where samples or the node collector give each card's use.
      - name: roof_ratio
        data_type: double
        description: As in fct_job_roofline.
      - name: cpu_ratio
        data_type: double
        description: The use of its CPUs, or of its physical cores if that is greater.
      - name: storage_bytes_per_second
        data_type: double
        description: Read and written by each of its nodes.
      - name: held_back_ratio
        data_type: double
        description: As in fct_job_network.
      - name: link_ratio
        data_type: double
        description: Its busiest NIC's utilization, if bytes were counted.
