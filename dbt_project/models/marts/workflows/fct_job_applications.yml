models:
  - name: fct_job_applications
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        visible_to: job
        pseudonymous:
          kept: [
            job_key, workflow_category, evidence, confidence, python_source, install_type, install_source,
            source
          ]
          hashed_unless_catalogued: [application]
    description: >
      One row per attempt and application in it. Shells, launchers and system tools are left out.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_applications
          arguments:
            columns: [job_key, application]
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
      - name: application
        data_type: varchar
        description: "{{ doc('workflow_application') }}"
      - name: is_main
        data_type: boolean
        description: It gives the attempt its category. Each attempt here has exactly one.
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
      - name: python_source
        data_type: varchar
        description: "{{ doc('workflow_source') }}"
      - name: install_type
        data_type: varchar
        description: "{{ doc('workflow_install_type') }}"
      - name: install_source
        data_type: varchar
        description: "{{ doc('workflow_source') }}"
      - name: install_path
        data_type: varchar
        description: "{{ doc('workflow_install_path') }}"
      - name: source
        data_type: varchar
        description: "Where it was seen: `xalt`, `step`, `submit_line` or `job_name`."
      - name: executable
        data_type: varchar
        description: As that source gives it.
      - name: is_bare_interpreter
        data_type: boolean
        description: Only the language is known, not the script.
      - name: recorded_run_count
        data_type: bigint
        description: The runs that XALT recorded. Null without XALT.
      - name: run_count
        data_type: double
        description: An estimate of all its runs, each recorded one counting 1/probability.
      - name: run_seconds
        data_type: double
        description: The wall time of those runs, weighted alike. Runs without an end record add nothing.
