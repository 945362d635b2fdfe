models:
  - name: fct_node_outages
    config:
      meta:
        pseudonymous:
          kept: [cluster, node_name, state]
          hashed: [user_name]
    description: >
      One row per period in which Slurm held a node out of service. It counts a draining node only
      from when its last job has ended.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_node_outages
          arguments: { columns: [cluster, node_name, started_at] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster.
      - name: node_name
        data_type: varchar
        description: The node, as Slurm names it.
      - name: started_at
        data_type: timestamptz
        description: When the period began.
      - name: ended_at
        data_type: timestamptz
        description: When it ended. Null if it had not when last seen.
      - name: duration_seconds
        data_type: bigint
        description: Its length, once it has ended.
      - name: state
        data_type: varchar
        description: The node's state, as sacctmgr prints it.
      - name: is_down
        data_type: boolean
        description: The node was down or failing, and not just powered off to save energy.
      - name: is_drained
        data_type: boolean
        description: The node was drained.
      - name: reason
        data_type: varchar
        description: The reason that was given.
      - name: user_name
        data_type: varchar
        description: Who gave it.
