models:
  - name: stg_jobstats__gpus
    description: One row per GPU of a Jobstats summary.
  - name: stg_jobstats__nodes
    description: One row per node of a Jobstats summary.
