unit_tests:
  - name: bytes_are_counted_or_else_estimated_from_packets
    description: >-
      Six packets of 64 bytes and two at the middle of 128 to 255 are 384 + 383. Classes that hold
      under 80% of the packets give way to 8,192 bytes a packet.
    model: int_job_nics
    overrides: { macros: { in_scope: true } }
    given:
      - input: source('settings', 'lake')
        rows: [{ timezone: UTC }]
      - input: ref('int_jobs')
        rows: [{ job_key: j }]
      - input: source('rollups', 'traffic')
        format: csv
        rows: |
          filename,job_key,device_name,tally_sent_octets,tally_sent_packets,tally_sent_packets_us,tally_sent_64,tally_sent_128_to_255
          f,j,cxi0,700,10,1000000,6,2
          f,j,cxi1,,10,1000000,6,2
          f,j,cxi2,,10,1000000,5,2
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: traffic, filename: f }]
      - { input: "source('settings', 'clusters')", rows: [] }
    expect:
      format: csv
      rows: |
        device_name,throughput_source,sent_bytes
        cxi0,octets,700
        cxi1,packet_sizes,767
        cxi2,assumed_8192,81920

  - name: a_nics_rates_are_over_the_time_that_was_counted
    description: >-
      The first NIC sends 25 GB in 50 of the job's 100 seconds, which is half of 8 Gbit/s, and
      pauses for 5 of them. The second would be at twice its link's speed.
    model: int_job_nics
    overrides: { macros: { in_scope: true } }
    given:
      - input: source('settings', 'lake')
        rows: [{ slingshot_gbps: 8 }]
      - input: ref('int_jobs')
        rows: [{ job_key: j, elapsed_seconds: 100 }]
      - input: source('rollups', 'traffic')
        format: csv
        rows: |
          filename,job_key,device_name,metric_prefix,tally_sent_octets,tally_sent_octets_us,tally_sent_pause,tally_sent_pause_us
          f,j,cxi0,slingshot_,25000000000,50000000,5000000,50000000
          f,j,cxi1,slingshot_,200000000000,100000000,,
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: traffic, filename: f }]
      - { input: "source('settings', 'clusters')", rows: [] }
    expect:
      format: csv
      rows: |
        device_name,sent_bytes_per_second,utilization_ratio,pause_ratio,coverage_ratio
        cxi0,500000000,0.5,0.1,0.5
        cxi1,2000000000,,,1

  - name: congestion_comes_from_the_origin_with_most_of_the_time
    description: >-
      The first job is held back for 15 + 10 of 100 seconds, and one of its two Slingshot NICs does
      all the work. No pause means no congestion only if counters cover half of a job.
    model: int_job_network
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        format: csv
        rows: |
          job_key,node_count,elapsed_seconds
          held,2,100
          quiet,1,100
          one-of-four,4,100
          no-counters,1,100
      - input: ref('int_job_nics')
        format: csv
        rows: |
          job_key,node_name,nic_kind,packets_per_second,pause_ratio,pause_coverage_ratio
          held,n1,slingshot,100,0.2,1
          held,n2,slingshot,0,0.1,1
          held,n2,ethernet,1,,
          quiet,n1,slingshot,100,0,1
          one-of-four,n1,slingshot,100,0,1
          no-counters,n1,slingshot,100,,
      - input: source('rollups', 'congestion')
        format: csv
        rows: |
          filename,job_key,finding,held_back_us
          f,held,neighbours_pause,15000000
          f,held,neighbours_quiet,10000000
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: congestion, filename: f }]
    expect:
      format: csv
      rows: |
        job_key,imbalance_ratio,held_back_ratio,pause_coverage_ratio,congestion_origin,congestion_finding
        held,0.5,0.25,1,switch,neighbours_pause
        quiet,,0,1,none,little_pause
        one-of-four,,0,0.25,undetermined,little_coverage
        no-counters,,,,undetermined,no_pause_counters
