models:
  - name: stg_xalt__libraries
    description: One row per library of a set or of XALT's database.
  - name: stg_xalt__links
    description: One row per sighting of a link.
  - name: stg_xalt__packages
    description: One row per sighting of a package in a run.
  - name: stg_xalt__run_details
    description: One row per library or kept variable of a run.
  - name: stg_xalt__runs
    description: One row per sighting of a run's start or end.
