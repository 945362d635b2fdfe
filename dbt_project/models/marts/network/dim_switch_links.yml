models:
  - name: dim_switch_links
    config:
      meta:
        pseudonymous:
          kept: [cluster, node_name, device_name, switch_name, switch_kind, upper_switches, link_source]
    description: >
      One row per node or NIC, leaf switch and period. A node may be on several leaves. While a node
      has rows of its own cluster, those without a cluster do not apply to it.
    data_tests:
      - one_row_per:
          name: one_row_each_in_dim_switch_links
          arguments: { columns: [cluster, node_name, device_name, switch_name, valid_from_at] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster. Null if the file had none, and then the row applies to any cluster.
      - name: node_name
        data_type: varchar
        description: The node, as Slurm names it.
      - name: device_name
        data_type: varchar
        description: The NIC, such as `cxi0`. Null for all of the node's NICs.
      - name: switch_name
        data_type: varchar
        description: The leaf switch, the block or the chassis.
      - name: switch_kind
        data_type: varchar
        description: "`switch`, Slurm's `block`, or the `chassis` of an xname. A chassis has several switches, and stands in only where none is known."
      - name: valid_from_at
        data_type: timestamptz
        description: When the link began to apply. In 1900 if it always has.
      - name: valid_to_at
        data_type: timestamptz
        description: When it ceased to. In 2200 if it still applies.
      - name: upper_switches
        data_type: varchar[]
        description: All the switches above the leaf, lowest first.
      - name: upper_levels
        data_type: bigint[]
        description: Their levels, in the same order. That of a leaf is 0.
      - name: link_source
        data_type: varchar
        description: "`table` for the site's own, `slurm` for Slurm's topology, or `node_name` for a node that is named by its xname."
      - name: is_disputed
        data_type: boolean
        description: Another file of the same date, or likewise without one, puts the node elsewhere.
