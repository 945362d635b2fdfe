models:
  - name: fct_application_runs
    config:
      materialized: incremental
      unique_key: run_key
      meta:
        needs: [raw.xalt_runs]
        visible_to: job
        pseudonymous:
          kept: [
            run_key, job_key, syshost, xalt_job_id, run_uuid, workflow_category, evidence, confidence,
            install_type, utilization_source, unmeasured_reason
          ]
          hashed: [user_name]
          hashed_unless_catalogued: [application]
    description: >
      One row per run of a program that XALT recorded, with its start and end records merged.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_application_runs
          arguments:
            columns: [run_key]
    columns:
      - name: run_key
        data_type: varchar
        description: The run.
      - name: job_key
        data_type: varchar
        description: Its attempt in `fct_jobs`. Null outside a job, or if no dump has the attempt.
      - name: syshost
        data_type: varchar
        description: XALT's name for the cluster.
      - name: xalt_job_id
        data_type: varchar
        description: The raw job id that XALT saw. Null outside a job.
      - name: user_name
        data_type: varchar
        description: The user that XALT saw.
      - name: run_uuid
        data_type: varchar
        description: XALT's id of the run. Several runs can share one.
      - name: executable
        data_type: varchar
        description: Its path.
      - name: script
        data_type: varchar
        description: The script or module that an interpreter was given.
      - name: container_image
        data_type: varchar
        description: The image that it ran in, if XALT kept that variable.
      - name: modules
        data_type: varchar
        description: The loaded modules, separated by colons.
      - name: started_at
        data_type: timestamptz
        description: When it started.
      - name: ended_at
        data_type: timestamptz
        description: When it ended. Null without an end record.
      - name: run_seconds
        data_type: double
        description: Its wall time. Null without an end record.
      - name: run_weight
        data_type: double
        description: How many runs it stands for where XALT samples, which is 1/probability. Sum it to count runs.
      - name: task_count
        data_type: bigint
        description: Its MPI tasks.
      - name: used_gpu_count
        data_type: bigint
        description: The GPUs that XALT saw it use. Null for XALT's 0, which proves nothing.
      - name: application
        data_type: varchar
        description: "{{ doc('workflow_application') }}"
      - name: is_utility
        data_type: boolean
        description: It is a shell, a launcher, a compiler or a system tool.
      - name: workflow_category
        data_type: varchar
        description: "{{ doc('workflow_category') }}"
      - name: is_ai
        data_type: boolean
        description: "{{ doc('workflow_is_ai') }}"
      - name: evidence
        data_type: varchar
        description: "{{ doc('workflow_evidence') }}"
      - name: evidence_detail
        data_type: varchar
        description: "{{ doc('workflow_evidence_detail') }}"
      - name: confidence
        data_type: varchar
        description: "{{ doc('workflow_confidence') }}"
      - name: is_python
        data_type: boolean
        description: "{{ doc('workflow_is_python') }}"
      - name: install_type
        data_type: varchar
        description: "{{ doc('workflow_install_type') }}"
      - name: install_path
        data_type: varchar
        description: "{{ doc('workflow_install_path') }}"
      - name: gpu_utilization_ratio
        data_type: double
        description: The share of all its attempt's card-time with a kernel running, while it ran. Null if unmeasured or without GPUs.
      - name: utilization_source
        data_type: varchar
        description: As in fct_job_gpu_utilization.
      - name: unmeasured_reason
        data_type: varchar
        description: "Of a run in an attempt with GPUs: `utility`, `no_end_record`, `under_a_minute`, `no_timed_records`, `other_application`, `process_outside_run` or `coarse_samples`."
      - name: has_wrong_checksum
        data_type: boolean
        description: One of its records does not match its checksum. Null if none has one.
