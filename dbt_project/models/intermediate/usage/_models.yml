models:
  - name: int_days_with_use
    description: One row per attempt and day.
    config:
      materialized: incremental
      unique_key: id_block
  - name: int_job_summaries
    description: One row per attempt, with what the reports over the whole lake need of it.
    config:
      materialized: incremental
      unique_key: id_block
  - name: int_sreports_chosen
    description: >
      One row per period, cluster and resource that sreport reported on, naming the best report.
    config:
      meta:
        stage: identity
