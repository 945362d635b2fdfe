models:
  - name: fct_job_switches
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [int_switch_links]
        pseudonymous:
          kept: [job_key, switch_name, switch_kind]
    description: >
      One row per attempt and switch: the leaves of its nodes when it started, and the switches
      above them up to the lowest that they have in common.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_switches
          arguments: { columns: [job_key, switch_name, switch_kind, switch_level] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
      - name: switch_name
        data_type: varchar
        description: The switch, the block or the chassis.
      - name: switch_kind
        data_type: varchar
        description: "`switch`, Slurm's `block`, or the `chassis` of an xname, which has several switches."
      - name: switch_level
        data_type: bigint
        description: 0 for a leaf, and one more than its highest child for any other.
      - name: node_count
        data_type: bigint
        description: The attempt's nodes that are under it. A node on two leaves counts for both.
      - name: is_common
        data_type: boolean
        description: All of the attempt's nodes are under it.
      - name: unplaced_node_count
        data_type: bigint
        description: The attempt's nodes that no topology has. If there are any, the attempt has more switches than are listed.
