models:
  - name: fct_job_nics
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.traffic]
        visible_to: job
        pseudonymous:
          kept: [job_key, node_name, device_name, nic_kind, throughput_source]
    description: >
      One row per attempt and NIC of its nodes with counters. Amounts are of the intervals between
      samples that lie wholly in its run.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_nics
          arguments: { columns: [job_key, node_name, nic_kind, device_name] }
      - ratios_run_from_0_to_1:
          name: ratios_run_from_0_to_1_in_fct_job_nics
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_nics_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: node_name
        data_type: varchar
        description: The node.
      - name: device_name
        data_type: varchar
        description: The NIC, such as cxi0.
      - name: nic_kind
        data_type: varchar
        description: One of slingshot, infiniband, ethernet and network.
      - name: sent_packet_count
        data_type: bigint
        description: Packets sent.
      - name: sent_bytes
        data_type: bigint
        description: Bytes sent, known as throughput_source says.
      - name: sent_bytes_per_second
        data_type: double
        description: The same over the time that was counted.
      - name: sent_pause_seconds
        data_type: double
        description: How long the network held it back, in each interval by its most paused traffic class.
      - name: received_packet_count
        data_type: bigint
        description: Packets received.
      - name: received_bytes
        data_type: bigint
        description: Bytes received.
      - name: received_bytes_per_second
        data_type: double
        description: The same over the time that was counted.
      - name: received_pause_seconds
        data_type: double
        description: How long it held the network back.
      - name: total_packet_count
        data_type: bigint
        description: Packets both ways.
      - name: total_bytes
        data_type: bigint
        description: Bytes both ways.
      - name: packets_per_second
        data_type: double
        description: Both ways, over the time that was counted.
      - name: throughput_source
        data_type: varchar
        description: Either octets, which is exact, packet_sizes, from the middle of each class of size, or assumed_8192, bytes a packet.
      - name: link_bytes_per_second
        data_type: double
        description: The link's speed each way, from the settings.
      - name: utilization_ratio
        data_type: double
        description: The busier way's rate over that. Null if it is unknown, or would be above 1.
      - name: pause_ratio
        data_type: double
        description: The share of the counted time that it was paused, in the more paused way.
      - name: coverage_ratio
        data_type: double
        description: The share of the run that was counted.
      - name: pause_coverage_ratio
        data_type: double
        description: The same for pauses.
      - name: reset_count
        data_type: bigint
        description: How often its counters began again at zero.
      - name: is_shared
        data_type: boolean
        description: Other jobs ran on the node, whose traffic is included.
