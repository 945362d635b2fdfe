models:
  - name: stg_collector__gpus
    description: One row per GPU in a report of the node collector.
  - name: stg_collector__processes
    description: One row per process on a GPU in a report of the node collector.
