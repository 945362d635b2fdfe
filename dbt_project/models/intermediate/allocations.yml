models:
  - name: int_allocation_versions
    description: One row per file of allocations, numbered from the oldest.
  - name: int_sheet_successions
    description: One row per version of a sheet and later version of the same sheet.
  - name: int_allocation_rows_kept
    description: One row per sighting of an allocation that its own sheet has not taken back.
  - name: int_coldfront_servers
    description: One row per name under which a ColdFront server was pulled.
  - name: int_allocations_stated
    description: One row per resource of a sheet's row or ColdFront allocation that still holds.
    config: &between_marts
      # It stands between marts; in its own group the graph would run backwards.
      meta: { dagster: { group: marts } }
  - name: int_allocation_accounts
    description: One row per allocation, and cluster and account whose jobs it can be charged for.
    config: *between_marts
  - name: int_job_projects
    description: One row per attempt that has a project.
    config: *between_marts
