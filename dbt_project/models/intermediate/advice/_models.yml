models:
  - name: int_job_bottlenecks
    description: One row per attempt of a minute or more, with what held it back.
  - name: int_job_facts
    description: One row per started attempt, with all that a rule can ask about.
    config:
      materialized: view
  - name: int_job_inferences
    description: One row per attempt and inference that matches it.
  - name: int_job_measures
    description: One row per started attempt, with the figures that rules ask about.
  - name: int_job_sample_stats
    description: >
      One row per attempt with samples, and the figures that rules ask of them: of the whole, of
      each node and of each device.
    config:
      meta:
        needs: [rollups.statistics]
  - name: int_job_shapes
    description: One row per started attempt, with its size beside that of its nodes.
  - name: int_job_windows
    description: One row per attempt with samples, with its load in its last hours.
    config:
      materialized: view
  - name: int_verdicts_counted
    description: >
      One row per block and inference, with how many attempts it matched, missed and could not
      judge.
    config:
      materialized: incremental
      unique_key: id_block
  - name: int_wasted_hours_summed
    description: One row per block, month, user, project and inference.
    config:
      materialized: incremental
      unique_key: id_block
