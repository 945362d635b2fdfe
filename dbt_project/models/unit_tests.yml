# Each formula on a few rows that can be checked by hand. `make test` runs these.
unit_tests:
  - name: days_are_cut_at_local_midnight
    description: Berlin is an hour ahead in January, and its 26 October has 25 hours.
    model: fct_job_days
    given:
      - input: source('settings', 'lake')
        rows: [{ timezone: Europe/Berlin }]
      - input: ref('fct_jobs')
        format: csv
        rows: |
          job_key,started_at,ended_at,elapsed_seconds,cpu_count,gpu_count
          month,2025-01-31 21:00:00+00,2025-02-01 03:00:00+00,21600,10,1
          long-day,2025-10-25 22:00:00+00,2025-10-26 23:00:00+00,90000,1,0
          suspended,2025-03-01 21:00:00+00,2025-03-02 07:00:00+00,14401,8,0
          waiting,,,0,0,0
    expect:
      format: csv
      rows: |
        job_key,usage_date,allocated_cpu_seconds,allocated_gpu_seconds
        month,2025-01-31,72000,7200
        month,2025-02-01,144000,14400
        long-day,2025-10-26,90000,0
        suspended,2025-03-01,23040,0
        suspended,2025-03-02,92168,0

  - name: equation_1_is_capped_for_each_card
    description: Card a has 80 + 50 busy seconds in a job of 100, and card b has 10.
    model: int_process_records_summed
    given:
      - input: ref('int_attempts_sized')
        rows: [{ job_key: j, gpu_count: 2, node_count: 1, elapsed_seconds: 100 }]
      - input: ref('int_gpu_reports_attached')
        rows: [{ job_key: j, origin: comment, is_truncated: false, has_lost_records: false }]
      - input: ref('int_gpu_processes_attributed')
        format: csv
        rows: |
          job_key,card,gpu_utilization_percent,duration_milliseconds,max_memory_bytes,is_counted,has_owner
          j,a,80,100000,7,true,true
          j,a,100,50000,9,true,true
          j,b,20,50000,8,true,true
          j,b,99,99000,99,false,true
    expect:
      format: csv
      rows: |
        job_key,process_weighted_utilization,gpu_utilization_ratio,max_gpu_memory_bytes,is_lower_bound
        j,0.7,0.55,9,false

  - name: memory_adds_up_only_while_steps_overlap
    model: int_steps_summed
    given:
      - input: ref('int_attempts_merged')
        rows: [{ job_key: in-turn }, { job_key: together }]
      - input: ref('int_steps_merged')
        format: csv
        rows: |
          job_key,started_at,ended_at,peak_memory_bytes,used_cpu_milliseconds
          in-turn,2025-01-01 00:00:00+00,2025-01-01 02:00:00+00,1,5
          in-turn,2025-01-01 00:00:00+00,2025-01-01 01:00:00+00,100,1000
          in-turn,2025-01-01 01:00:00+00,2025-01-01 02:00:00+00,60,2000
          together,2025-01-01 00:00:00+00,2025-01-01 02:00:00+00,100,
          together,2025-01-01 01:00:00+00,2025-01-01 01:00:00+00,60,
    expect:
      format: csv
      rows: |
        job_key,peak_memory_bytes,used_cpu_milliseconds
        in-turn,101,3005
        together,160,

  - name: efficiency_is_null_without_a_measurement
    model: fct_jobs
    given:
      - input: ref('int_attempts_sized')
        format: csv
        rows: |
          job_key,job_id,is_unfinished,state,cpu_count,threads_per_core,elapsed_seconds,memory_bytes
          measured,1,false,COMPLETED,4,2,100,400
          no-steps,2,false,COMPLETED,4,,100,400
          running,3,true,RUNNING,4,,100,400
          through-ssh,4,false,COMPLETED,4,,100,400
          overflowed,5,false,COMPLETED,4,,100,400
      - input: ref('int_steps_summed')
        format: csv
        rows: |
          job_key,used_cpu_milliseconds,peak_memory_bytes,has_unseen_nodes
          measured,100000,300,false
          running,1000,1,false
          through-ssh,1000,1,true
          overflowed,100000000,300,false
      - input: ref('int_jobstats_summed')
        rows: []
    expect:
      format: csv
      rows: |
        job_key,cpu_efficiency_ratio,core_efficiency_ratio,memory_efficiency_ratio
        measured,0.25,0.5,0.75
        no-steps,,,
        running,,,
        through-ssh,,,
        overflowed,,,0.75

  - name: slices_and_shards_are_fractions_of_a_card
    model: int_attempts_sized
    given:
      - input: source('settings', 'lake')
        rows: [{ overtime_grace_seconds: 0 }]
      - input: source('settings', 'clusters')
        rows: [{ cluster: c, shards_per_gpu: 4 }]
      - input: source('settings', 'gpu_types')
        rows: []
      - input: ref('int_attempts_merged')
        format: csv
        rows: |
          job_key,cluster,started_at,gpu_count,shard_count,gpu_types
          seven-slices,c,2025-01-01,3,0,"a100_1g.10gb=1,a100_3g.40gb=2"
          a30,c,2025-01-01,1,0,a30_2g.12gb=1
          whole,c,2025-01-01,2,0,a100_80gb=2
          shards,c,2025-01-01,0,3,
          unknown-shards,other,2025-01-01,0,3,
    expect:
      format: csv
      rows: |
        job_key,card_count
        seven-slices,1
        a30,0.5
        whole,2
        shards,0.75
        unknown-shards,

  - name: waste_is_of_measured_hours_only
    model: rpt_usage_daily
    given:
      - input: ref('int_days_with_use')
        format: csv
        rows: |
          job_key,usage_date,allocated_gpu_seconds,gpu_evidence,used_gpu_milliseconds,is_never_used
          half,2025-01-01,7200,measured,3600000,false
          idle,2025-01-01,7200,measured,0,true
          cut,2025-01-01,3600,lower_bound,,
          unknown,2025-01-01,10800,unmeasured,,
          unknown,2025-01-02,3600,unmeasured,,
    expect:
      format: csv
      rows: |
        usage_date,allocated_gpu_hours,measured_gpu_hours,lower_bound_gpu_hours,unmeasured_gpu_hours,wasted_gpu_hours,never_used_gpu_hours,gpu_utilization_ratio
        2025-01-01,8,4,1,3,3,2,0.25
        2025-01-02,1,0,0,1,,,
