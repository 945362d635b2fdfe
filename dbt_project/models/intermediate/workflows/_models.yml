models:
  - name: int_applications_summed
    description: One row per block, user and application, as it was installed and recognised.
    config:
      materialized: incremental
      unique_key: id_block
  - name: int_job_applications
    description: One row per attempt and application in it.
  - name: int_job_programs
    description: One row per attempt and program in it, with what the overrides say of it.
  - name: int_job_workflows
    description: One row per attempt, with its category of work.
  - name: int_programs_classified
    description: One row per program, with what its best match in the catalogue makes of it.
  - name: int_programs_found
    description: >
      One row per distinct program: as XALT saw it, or as a step, a submit line or a name suggests
      it.
  - name: int_programs_matched
    description: One row per program in which the catalogue sees something, with its best match.
  - name: int_xalt_details
    description: One row per run_uuid and thing that XALT recorded apart from the run itself.
    config:
      meta:
        stage: identity
        is_lookup: true
  - name: int_xalt_programs
    description: One row per distinct program that XALT saw.
    config:
      meta:
        stage: identity
        is_lookup: true
  - name: int_xalt_runs_attached
    description: One row per run in the scope, with its attempt; null if no dump has that.
    config:
      meta:
        needs: [raw.xalt_runs]
  - name: int_xalt_runs_merged
    description: One row per run that XALT recorded.
    config:
      meta:
        stage: identity
        is_lookup: true
  - name: int_xalt_runs_routed
    description: One row per run, with the block of the attempt that it may belong to.
    config:
      meta:
        stage: identity
        needs: [raw.xalt_runs]
