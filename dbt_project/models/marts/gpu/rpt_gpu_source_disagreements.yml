models:
  - name: rpt_gpu_source_disagreements
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        visible_to: job
        pseudonymous:
          kept: [job_key, utilization_source, other_source]
    description: >
      One row per attempt and source whose GPU utilization is over 0.1 away from the chosen one.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_gpu_source_disagreements
          arguments: { columns: [job_key, other_source] }
      - ratios_run_from_0_to_1:
          name: ratios_run_from_0_to_1_in_rpt_gpu_source_disagreements
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: rpt_gpu_source_disagreements_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: utilization_source
        data_type: varchar
        description: The chosen source.
      - name: gpu_utilization_ratio
        data_type: double
        description: Its figure.
      - name: coverage_ratio
        data_type: double
        description: Its coverage.
      - name: other_source
        data_type: varchar
        description: device_samples, jobstats, process_records or slurm_gauge.
      - name: other_utilization_ratio
        data_type: double
        description: That one's figure.
      - name: other_coverage_ratio
        data_type: double
        description: That one's coverage.
      - name: difference
        data_type: double
        description: The other figure minus the chosen one.
      - name: allocated_gpu_seconds
        data_type: bigint
        description: As in fct_jobs, for ranking.
