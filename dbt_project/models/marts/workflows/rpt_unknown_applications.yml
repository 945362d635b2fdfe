models:
  - name: rpt_unknown_applications
    config:
      meta:
        pseudonymous:
          kept: [example_job_id]
          hashed_if_personal: [example_account]
          hashed_unless_catalogued: [application]
    description: >
      One row per main application of the started attempts that nothing but a project's description
      classifies, largest first. It is the list to review for overrides.csv.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_unknown_applications
          arguments:
            columns: [review_rank]
    columns:
      - name: review_rank
        data_type: bigint
        description: 1 for the most GPU-hours; CPU-hours break ties.
      - name: application
        data_type: varchar
        description: The script or executable. Null if not even that is known.
      - name: job_name
        data_type: varchar
        description: Given only where no more than a language is known.
      - name: allocated_gpu_hours
        data_type: double
        description: Held by those attempts.
      - name: allocated_cpu_hours
        data_type: double
        description: Held by those attempts.
      - name: attempt_count
        data_type: bigint
        description: How many they are.
      - name: user_count
        data_type: bigint
        description: The users of those attempts.
      - name: example_job_id
        data_type: varchar
        description: The largest of them.
      - name: example_account
        data_type: varchar
        description: Its account.
      - name: example_executable
        data_type: varchar
        description: Its executable.
