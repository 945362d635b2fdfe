models:
  - name: stg_traces__jobs
    description: One row per job of a trace.
