models:
  - name: fct_job_workflows
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        visible_to: job
        pseudonymous:
          kept: [
            job_key, workflow_category, evidence, confidence, python_source, python_confidence, install_type,
            install_source, install_confidence
          ]
          hashed_unless_catalogued: [application]
    description: >
      One row per attempt, with the kind of work that it did and the evidence for that.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_workflows
          arguments:
            columns: [job_key]
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
      - name: workflow_category
        data_type: varchar
        description: "{{ doc('workflow_category') }}"
      - name: is_ai
        data_type: boolean
        description: "{{ doc('workflow_is_ai') }}"
      - name: application
        data_type: varchar
        description: The main application, as in fct_job_applications. Null if none is known.
      - name: evidence
        data_type: varchar
        description: As in fct_job_applications, or `project_description` where nothing else settles it.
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
      - name: python_confidence
        data_type: varchar
        description: "{{ doc('workflow_confidence') }}"
      - name: install_type
        data_type: varchar
        description: "{{ doc('workflow_install_type') }}"
      - name: install_source
        data_type: varchar
        description: "{{ doc('workflow_source') }}"
      - name: install_confidence
        data_type: varchar
        description: "{{ doc('workflow_confidence') }}"
      - name: install_path
        data_type: varchar
        description: "{{ doc('workflow_install_path') }}"
      - name: application_count
        data_type: bigint
        description: Its rows in fct_job_applications.
      - name: is_mixed
        data_type: boolean
        description: It ran applications of several fields, and counts whole under the main one's. Another application of low confidence does not count.
