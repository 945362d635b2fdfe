models:
  - name: fct_job_packet_sizes
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.traffic]
        visible_to: job
        pseudonymous:
          kept: [job_key]
    description: >
      One row per attempt and class of packet size that Cassini counts. These are frames on the
      wire, not MPI messages.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_packet_sizes
          arguments: { columns: [job_key, from_bytes] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_packet_sizes_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: from_bytes
        data_type: bigint
        description: The least size.
      - name: to_bytes
        data_type: bigint
        description: The greatest, included. Null for the last class.
      - name: sent_packet_count
        data_type: bigint
        description: Packets sent.
      - name: received_packet_count
        data_type: bigint
        description: Packets received.
      - name: is_shared
        data_type: boolean
        description: Other jobs ran on one of its nodes, whose traffic is included.
      - name: packet_ratio
        data_type: double
        description: The class's share of its packets, both ways. The shares fall short of 1 if some classes were not recorded.
