models:
  - name: fct_job_congestion
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.congestion]
        visible_to: job
        pseudonymous:
          kept: [job_key, switch_name, switch_kind, finding, origin]
    description: >
      One row per attempt, switch, UTC hour and finding, over the minutes in which its nodes on that
      switch paused. This is the evidence for congestion_origin.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_congestion
          arguments: { columns: [job_key, switch_name, switch_kind, hour_started_at, finding] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_congestion_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: switch_name
        data_type: varchar
        description: As in dim_switch_links. Null without a topology.
      - name: switch_kind
        data_type: varchar
        description: Either switch, or the block or chassis that stands in for one.
      - name: hour_started_at
        data_type: timestamptz
        description: The start of the hour.
      - name: finding
        data_type: varchar
        description: One of neighbours_pause, neighbours_quiet, some_neighbours_pause, shared_node, no_neighbours and no_topology.
      - name: origin
        data_type: varchar
        description: For the first, switch. For the second, job. Else undetermined.
      - name: minute_count
        data_type: bigint
        description: The minutes.
      - name: first_paused_at
        data_type: timestamptz
        description: The start of the first.
      - name: last_paused_at
        data_type: timestamptz
        description: The end of the last.
      - name: held_back_seconds
        data_type: double
        description: What this row adds to the attempt's held-back time. A minute with pauses on several switches adds to one row.
      - name: mean_node_count
        data_type: double
        description: Its nodes on the switch with counters.
      - name: mean_paused_node_count
        data_type: double
        description: Those that paused.
      - name: pause_ratio
        data_type: double
        description: How much of a minute they did.
      - name: mean_neighbour_count
        data_type: double
        description: Other jobs' and idle nodes on the switch with counters.
      - name: mean_paused_neighbour_count
        data_type: double
        description: Those that paused in the same minutes.
      - name: neighbour_pause_ratio
        data_type: double
        description: How much of a minute they did.
