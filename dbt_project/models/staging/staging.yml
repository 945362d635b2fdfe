models:
  - name: stg_slurm__jobs
    description: One row per sighting of a job attempt or array range.
  - name: stg_slurm__steps
    description: One row per sighting of a job step.
  - name: stg_epilog__processes
    description: One row per NVML process record of a report.
  - name: stg_slurm__last_pulls
    description: One row per job record or step that joblake pulled, naming its last sighting.
  - name: stg_slurm__impossible_times
    description: One row per sighting of a job or step with a time that cannot be true, with the times that can.
