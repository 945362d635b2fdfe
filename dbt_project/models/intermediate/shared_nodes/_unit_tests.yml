unit_tests:
  - name: a_process_counts_for_at_most_one_job
    description: >-
      Both jobs ran throughout process 1, so the one that started last gets it. Only one ran at the
      start of process 2, and none at that of process 3.
    model: int_gpu_processes_attributed
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_gpu_processes_placed')
        format: csv
        rows: |
          pid,job_key,job_started_at,was_job_running,misfit
          1,early,2025-01-01,true,0
          1,late,2025-01-02,true,0
          2,early,2025-01-01,true,0
          2,late,2025-01-02,false,2
          3,late,2025-01-02,false,2
      - { input: ref('int_gpu_processes_shared'), rows: [] }
    expect:
      format: csv
      rows: |
        pid,job_key,is_counted,is_contested,has_owner
        1,early,false,true,true
        1,late,true,true,true
        2,early,true,false,true
        2,late,false,false,true
        3,late,false,false,false

  - name: a_nodes_energy_is_divided_by_cpus_at_each_moment
    description: >-
      The long job has its node alone for an hour, and three of four CPUs for another, so its share
      is (1 + 0.75) / 2. The wide job has one node alone and halves the other with a job that is
      outside the scope.
    model: int_node_energy_shared
    given:
      - input: source('scope', 'blocks')
        rows: [{ id_block: 0 }]
      - input: ref('int_metered_days')
        rows: [{ id_block: 0, cluster: c, day_start: 1735689600 }]
      - input: ref('int_jobs')
        format: csv
        rows: |
          id_block,job_key,cluster,node_list,node_count,cpu_count,started_at,elapsed_seconds,energy_joules
          0,long,c,n1,1,3,2025-01-01 00:00,7200,200
          0,short,c,n1,1,1,2025-01-01 01:00,3600,100
          0,wide,c,n[2-3],2,4,2025-01-01 00:00,3600,200
          1,neighbour,c,n3,1,2,2025-01-01 00:00,3600,100
    expect:
      format: csv
      rows: |
        job_key,share_ratio
        long,0.875
        short,0.25
        wide,0.75

  - name: a_job_is_spread_evenly_only_if_it_can_be
    description: >-
      Eight CPUs on two nodes are four on each. Seven do not divide, so only a snapshot can place
      them. Of the overnight job's two days, only 2 January has samples.
    model: int_node_allocations
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_block_sample_days')
        rows: [{ id_block: 0, day_start: 1735776000 }]
      - input: ref('int_attempts_sized')
        format: csv
        rows: |
          id_block,job_key,node_list,node_count,cpu_count,started_at,elapsed_seconds
          0,overnight,n[1-2],2,8,2025-01-01 23:00,7200
          0,uneven,n[1-2],2,7,2025-01-02 00:00,3600
      - input: ref('int_job_nodes')
        rows: [{ job_key: uneven, node_name: n1, cpu_count: 5 }]
      - { input: ref('int_hosts_named'), rows: [] }
      - { input: ref('int_job_gpus'), rows: [] }
      - { input: ref('int_node_periods'), rows: [] }
      - { input: "source('settings', 'clusters')", rows: [] }
    expect:
      format: csv
      rows: |
        job_key,node_name,cpu_count
        overnight,n1,4
        overnight,n2,4
        uneven,n1,5
        uneven,n2,
