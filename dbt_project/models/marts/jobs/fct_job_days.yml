models:
  - name: fct_job_days
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        pseudonymous:
          kept: [job_key]
    description: >
      One row per started attempt and day in the lake's time zone. The days sum to the attempt. For
      a job that was suspended, the split between days is an estimate.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_days
          arguments: { columns: [job_key, usage_date] }
      - sums_match:
          name: fct_job_days_sums_to_fct_jobs
          arguments:
            other: ref('fct_jobs')
            per: job_key
            columns: [allocated_cpu_seconds, allocated_gpu_seconds]
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
      - name: usage_date
        data_type: date
        description: The day.
      - name: is_first_day
        data_type: boolean
        description: The attempt started on this day.
      - name: elapsed_seconds
        data_type: bigint
        description: Time running on this day.
      - name: allocated_cpu_seconds
        data_type: bigint
        description: CPUs times that.
      - name: allocated_gpu_seconds
        data_type: bigint
        description: GPUs, as Slurm counts them, times that.
      - name: allocated_card_seconds
        data_type: double
        description: Whole cards times that.
