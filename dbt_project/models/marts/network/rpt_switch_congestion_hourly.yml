models:
  - name: rpt_switch_congestion_hourly
    config:
      meta:
        needs: [rollups.switch_hours]
        visible_to: staff
        pseudonymous:
          kept: [cluster, switch_name, switch_kind]
    description: >
      One row per switch and UTC hour in which nodes of several jobs, or idle ones, paused together
      on it. It is inferred from NICs, not seen in the switch's counters.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_switch_congestion_hourly
          arguments: { columns: [cluster, switch_name, switch_kind, hour_started_at] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster, or default if neither topology nor samples name one.
      - name: switch_name
        data_type: varchar
        description: As in dim_switch_links.
      - name: switch_kind
        data_type: varchar
        description: Either switch, or the block or chassis that stands in for one.
      - name: hour_started_at
        data_type: timestamptz
        description: The start of the hour.
      - name: congested_minute_count
        data_type: bigint
        description: The minutes in which they did.
      - name: node_count
        data_type: bigint
        description: Its nodes with counters then.
      - name: most_paused_node_count
        data_type: bigint
        description: The most that paused in one minute.
      - name: pause_ratio
        data_type: double
        description: How much of those minutes a pausing node was paused.
      - name: affected_job_count
        data_type: bigint
        description: Attempts with pauses that were laid to this switch.
