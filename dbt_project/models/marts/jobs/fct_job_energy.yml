models:
  - name: fct_job_energy
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [int_metered_days, rollups.statistics]
        visible_to: job
        pseudonymous:
          kept: [job_key, energy_source]
    description: >
      One row per attempt whose energy is known, from its cards' power or from Slurm.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_energy
          arguments: { columns: [job_key] }
      - ratios_run_from_0_to_1:
          name: ratios_run_from_0_to_1_in_fct_job_energy
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_energy_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: gpu_energy_joules
        data_type: double
        description: Its cards' mean power times their time. Null if samples cover less than half of that.
      - name: gpu_coverage_ratio
        data_type: double
        description: The share of that time with a power sample.
      - name: node_energy_joules
        data_type: double
        description: Its share of Slurm's ConsumedEnergy.
      - name: node_share_ratio
        data_type: double
        description: That share. Jobs that run on a node together divide its energy by their CPUs.
      - name: energy_source
        data_type: varchar
        description: node or gpus, whichever is greater. With gpus, the rest of the node is left out.
      - name: is_apportioned
        data_type: boolean
        description: It shared a node or a card, so its part is an estimate.
      - name: energy_joules
        data_type: double
        description: The greater of the two. It can be added up over attempts.
      - name: energy_kwh
        data_type: double
        description: The same in kilowatt-hours.
      - name: cost
        data_type: double
        description: That times the settings pue and price_per_kwh.
      - name: co2_kg
        data_type: double
        description: That times the settings pue and co2_kg_per_kwh.
