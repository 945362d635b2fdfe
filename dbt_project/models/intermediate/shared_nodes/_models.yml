models:
  - name: int_gpu_processes_attributed
    description: One row per process and attempt under which it was recorded.
    config:
      meta:
        needs: [raw.gpu_processes]
  - name: int_gpu_processes_shared
    description: One row per block and process that is also recorded under a job of another block.
    config:
      meta:
        stage: accounting
        needs: [raw.gpu_processes]
  - name: int_hosts_matched
    description: >
      One row per host in the samples, with the node that Slurm knows by that name, if any.
    config:
      meta:
        needs: [rollups.hosts]
  - name: int_metered_days
    description: >
      One row per block, cluster with energy meters, and UTC day on which the block's jobs ran
      there.
    config:
      meta:
        stage: accounting
  - name: int_node_allocations
    description: >
      One row per attempt, node, name by which monitoring may know that node, and UTC day with
      samples.
    config:
      materialized: incremental
      unique_key: id_block
      meta:
        stage: accounting
        needs: [raw.sample_days]
  - name: int_node_allocations_checked
    description: One row per attempt, node, name of that node and UTC day with samples.
    config:
      materialized: view
      meta:
        stage: accounting
  - name: int_node_energy_shared
    description: >
      One row per attempt with Slurm's energy, which is that of its whole nodes, and its share of
      it.
    config:
      meta:
        needs: [int_metered_days]
