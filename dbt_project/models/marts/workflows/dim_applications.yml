models:
  - name: dim_applications
    config:
      meta:
        pseudonymous:
          kept: [workflow_category, install_type, evidence, confidence]
          hashed_unless_catalogued: [application]
    description: >
      One row per application that an attempt ran, and way in which it was classified. One that is
      installed twice, or recognised by two kinds of evidence, has two.
    data_tests:
      - one_row_per:
          name: one_row_each_in_dim_applications
          arguments:
            columns: [application, workflow_category, is_ai, is_python, install_type, evidence, confidence]
    columns:
      - name: application
        data_type: varchar
        description: "{{ doc('workflow_application') }}"
      - name: workflow_category
        data_type: varchar
        description: "{{ doc('workflow_category') }}"
      - name: is_ai
        data_type: boolean
        description: "{{ doc('workflow_is_ai') }}"
      - name: is_python
        data_type: boolean
        description: "{{ doc('workflow_is_python') }}"
      - name: install_type
        data_type: varchar
        description: "{{ doc('workflow_install_type') }}"
      - name: evidence
        data_type: varchar
        description: "{{ doc('workflow_evidence') }}"
      - name: confidence
        data_type: varchar
        description: "{{ doc('workflow_confidence') }}"
      - name: example_evidence
        data_type: varchar
        description: "{{ doc('workflow_evidence_detail') }}"
      - name: example_path
        data_type: varchar
        description: "{{ doc('workflow_install_path') }}"
      - name: attempt_count
        data_type: bigint
        description: The attempts that ran it.
      - name: main_attempt_count
        data_type: bigint
        description: Those in which it was the main application.
      - name: user_count
        data_type: bigint
        description: The users who ran it.
      - name: allocated_gpu_hours
        data_type: double
        description: Held by the attempts in which it was the main application, so none counts twice.
      - name: allocated_cpu_hours
        data_type: double
        description: Held by the same attempts.
      - name: recorded_run_count
        data_type: bigint
        description: The runs that XALT recorded. Null without XALT.
      - name: run_count
        data_type: double
        description: An estimate of all its runs, each recorded one counting 1/probability.
      - name: run_hours
        data_type: double
        description: The wall time of those runs, weighted alike.
