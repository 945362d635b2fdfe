models:
  - name: fct_job_gpu_processes
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [raw.gpu_processes, raw.node_processes]
        pseudonymous:
          kept: [job_key, card_id, node_name]
    description: >
      One row per GPU process, under the attempt that was running when it started.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_gpu_processes
          arguments: { columns: [job_key, process_number] }
      - ratios_run_from_0_to_1:
          name: ratios_run_from_0_to_1_in_fct_job_gpu_processes
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_gpu_processes_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: process_number
        data_type: bigint
        description: 1 for the attempt's first process, and so on.
      - name: card_id
        data_type: varchar
        description: The card's serial number or UUID, in lower case.
      - name: pid
        data_type: bigint
        description: The process id on its node.
      - name: started_at
        data_type: timestamptz
        description: When it first used the card.
      - name: node_name
        data_type: varchar
        description: The node. AdminComment does not say.
      - name: duration_seconds
        data_type: double
        description: How long it held the card. For one still running at the epilog it is the time to the job's end, or 0 from a site's own epilog. Null if unknown, or if it cannot be true.
      - name: gpu_utilization_ratio
        data_type: double
        description: The share of that time with a kernel running.
      - name: memory_activity_ratio
        data_type: double
        description: The share of that time with memory being read or written; not how full it was.
      - name: max_memory_bytes
        data_type: bigint
        description: The most GPU memory that it held.
      - name: is_contested
        data_type: boolean
        description: It was also recorded under another job that ran throughout it.
