unit_tests:
  - name: congestion_figures_are_means_over_the_paused_minutes
    description: >-
      In 4 minutes, 6 node-minutes have 1.5 minutes of pause, and 8 of the neighbours' have 4.
      Neighbours that never paused have no ratio.
    model: fct_job_congestion
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        rows: [{ job_key: j }]
      - input: source('rollups', 'congestion')
        format: csv
        rows: |
          filename,job_key,finding,minute_count,paused_count,pause_total,paused_neighbour_count,neighbour_pause_total
          f,j,neighbours_pause,4,6,1500000,8,4000000
          f,j,neighbours_quiet,4,6,1500000,0,0
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: congestion, filename: f }]
    expect:
      format: csv
      rows: |
        origin,mean_paused_node_count,pause_ratio,mean_paused_neighbour_count,neighbour_pause_ratio
        switch,1.5,0.25,2,0.5
        job,1.5,0.25,0,

  - name: packet_shares_fall_short_where_classes_are_missing
    description: >-
      Of 20 packets both ways, 4 + 6 have 64 bytes and 5 are in the open last class. The classes of
      the other 5 were not recorded.
    model: fct_job_packet_sizes
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        rows: [{ job_key: j }]
      - input: source('rollups', 'traffic')
        format: csv
        rows: |
          filename,job_key,metric_prefix,tally_sent_packets,tally_received_packets,tally_sent_64,tally_received_64,tally_sent_8192_to_max
          f,j,slingshot_,12,8,4,6,5
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: traffic, filename: f }]
    expect:
      format: csv
      rows: |
        from_bytes,to_bytes,sent_packet_count,received_packet_count,packet_ratio
        64,64,4,6,0.5
        8192,,5,,0.25

  - name: a_job_has_the_switches_up_to_the_lowest_common_one
    description: >-
      Nodes n1 and n2 meet at their leaf, and n1 and n3 at the spine, so no job has the core. No
      topology has n9.
    model: fct_job_switches
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_clusters')
        rows: [{ cluster: c }]
      - input: ref('int_switch_links')
        format: csv
        rows: |
          node_name,switch_name,upper_switches,upper_levels,valid_from_at,valid_to_at
          n1,leaf1,"[spine, core]","[1, 2]",1900-01-01,2200-01-01
          n2,leaf1,"[spine, core]","[1, 2]",1900-01-01,2200-01-01
          n3,leaf2,"[spine, core]","[1, 2]",1900-01-01,2200-01-01
      - input: ref('int_jobs')
        format: csv
        rows: |
          job_key,cluster,node_list,started_at
          near,c,n[1-2],2025-01-01
          far,c,"n[1,3]",2025-01-01
          stray,c,"n[1,9]",2025-01-01
    expect:
      format: csv
      rows: |
        job_key,switch_name,node_count,is_common,unplaced_node_count
        near,leaf1,2,true,0
        far,leaf1,1,false,0
        far,leaf2,1,false,0
        far,spine,2,true,0
        stray,leaf1,1,false,1

  - name: a_switch_affects_the_jobs_whose_neighbours_paused
    description: >-
      12 node-minutes have 3 minutes of pause. The second job's pauses were its own, and in the next
      hour only idle nodes paused.
    model: rpt_switch_congestion_hourly
    given:
      - input: ref('fct_jobs')
        format: csv
        rows: |
          job_key,cluster
          a,c
          b,c
      - input: source('rollups', 'switch_hours')
        format: csv
        rows: |
          cluster,switch_name,hour,paused_count,pause_total
          c,leaf,482136,12,3000000
          c,leaf,482137,2,1000000
      - input: source('rollups', 'congestion')
        format: csv
        rows: |
          job_key,switch_name,hour,finding
          a,leaf,482136,neighbours_pause
          b,leaf,482136,neighbours_quiet
      - { input: ref('stg_lake__files'), rows: [] }
    expect:
      format: csv
      rows: |
        hour_started_at,pause_ratio,affected_job_count
        2025-01-01 00:00,0.25,1
        2025-01-01 01:00,0.5,0
