models:
  - name: fct_job_network
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.traffic]
        visible_to: job
        pseudonymous:
          kept: [job_key, nic_kind, throughput_source, congestion_origin, congestion_finding]
    description: >
      One row per attempt with NIC counters, over the NICs of its fastest kind of network.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_network
          arguments: { columns: [job_key] }
      - ratios_run_from_0_to_1:
          name: ratios_run_from_0_to_1_in_fct_job_network
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_network_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: nic_kind
        data_type: varchar
        description: That kind, as in fct_job_nics.
      - name: nic_count
        data_type: bigint
        description: Its NICs with counters.
      - name: sent_packet_count
        data_type: bigint
        description: Packets sent.
      - name: received_packet_count
        data_type: bigint
        description: Packets received.
      - name: total_packet_count
        data_type: bigint
        description: Both together.
      - name: sent_bytes
        data_type: bigint
        description: Bytes sent.
      - name: received_bytes
        data_type: bigint
        description: Bytes received.
      - name: total_bytes
        data_type: bigint
        description: Both together.
      - name: sent_bytes_per_second
        data_type: double
        description: Of all its NICs together.
      - name: received_bytes_per_second
        data_type: double
        description: The same.
      - name: throughput_source
        data_type: varchar
        description: The least exact of its NICs'.
      - name: utilization_ratio
        data_type: double
        description: The mean of its NICs'.
      - name: max_utilization_ratio
        data_type: double
        description: The greatest.
      - name: imbalance_ratio
        data_type: double
        description: One minus the mean NIC's rate of packets, or else of bytes, over the busiest's. It is 0 if they are even, and 0.75 if one of four does all.
      - name: sent_pause_seconds
        data_type: double
        description: Summed over its NICs.
      - name: received_pause_seconds
        data_type: double
        description: The same.
      - name: max_pause_ratio
        data_type: double
        description: The greatest pause_ratio of a NIC.
      - name: held_back_ratio
        data_type: double
        description: The share of the counted time for which each minute's most paused NIC was paused, and at least that of any one NIC.
      - name: held_back_by_job_seconds
        data_type: double
        description: The part of the judged minutes' time in which only its own nodes paused.
      - name: held_back_by_switch_seconds
        data_type: double
        description: The part in which their neighbours paused too.
      - name: congestion_origin
        data_type: varchar
        description: Either none, or whichever of job, switch and undetermined has most of that time. It is inferred, not seen in a switch's counters.
      - name: congestion_finding
        data_type: varchar
        description: Why. As in fct_job_congestion, or little_pause, no_pause_counters, little_coverage or too_short.
      - name: coverage_ratio
        data_type: double
        description: The share of its nodes' NIC-time that was counted. Amounts are not scaled up for the rest.
      - name: pause_coverage_ratio
        data_type: double
        description: The same for pauses.
      - name: reset_count
        data_type: bigint
        description: How often a NIC's counters began again at zero.
      - name: is_shared
        data_type: boolean
        description: Other jobs ran on one of its nodes, whose traffic is included.
