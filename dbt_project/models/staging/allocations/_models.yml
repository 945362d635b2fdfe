models:
  - name: stg_allocations__grants
    description: One row per sighting of an allocation, in a sheet or in ColdFront.
