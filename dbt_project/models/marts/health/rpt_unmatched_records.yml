models:
  - name: rpt_unmatched_records
    config:
      meta:
        pseudonymous:
          kept: [record_kind, cluster, job_id]
    description: >
      One row per stored record that belongs to no attempt in the lake, and so counts nowhere. It
      leaves this table when a dump brings its job.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_unmatched_records
          arguments: { columns: [record_kind, cluster, job_id, detail, started_at] }
    columns:
      - name: record_kind
        data_type: varchar
        description: step, epilog_report, node_report, or gpu_process for one that started outside every job it was recorded under.
      - name: cluster
        data_type: varchar
        description: The cluster, if known.
      - name: job_id
        data_type: varchar
        description: The job that it names.
      - name: detail
        data_type: varchar
        description: The step, the node, or the process and its card.
      - name: started_at
        data_type: timestamptz
        description: When it started.
