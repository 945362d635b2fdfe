models:
  - name: stg_hardware__mixbench_runs
    description: One row per run of mixbench.
  - name: stg_hardware__switch_members
    description: One row per switch of Slurm's topology, or row of a site's table.
