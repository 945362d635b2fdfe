unit_tests:
  - name: a_run_has_the_gpu_use_that_lies_wholly_within_it
    description: >-
      A process at 50% on one of two cards gives its run 0.25, and two stretches at 0.25 and 0.75
      give 0.5. A process that began before a run cannot be split.
    model: fct_application_runs
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        format: csv
        rows: |
          job_key,gpu_count
          p,2
          s,1
      - input: ref('int_job_gpu_utilization')
        format: csv
        rows: |
          job_key,utilization_source,coverage_ratio,is_lower_bound,has_contested_process
          p,process_records,1,false,false
          s,device_samples,1,false,false
      - input: ref('int_programs_classified')
        rows: [{ program_key: 1 }]
      - input: ref('int_job_programs')
        format: csv
        rows: |
          job_key,program_key
          p,1
          s,1
      - input: ref('int_xalt_runs_attached')
        format: csv
        rows: |
          run_key,job_key,program_key,probability,started_at,ended_at,run_seconds
          recorded,p,1,1,2025-01-01 00:00,2025-01-01 00:10,600
          brief,p,1,0.25,2025-01-01 00:10,2025-01-01 00:10:59,59
          crossed,p,1,1,2025-01-01 00:20,2025-01-01 00:30,600
          sampled,s,1,1,2025-01-01 00:00,2025-01-01 00:10,600
      - input: ref('int_job_gpu_processes')
        format: csv
        rows: |
          job_key,card_id,started_at,duration_seconds,gpu_utilization_ratio
          p,a,2025-01-01 00:00,600,0.5
          p,a,2025-01-01 00:15,600,0.5
      - input: source('rollups', 'timelines')
        format: csv
        rows: |
          filename,job_key,metric,device_count,started_at,duration_seconds,mean_value
          f,s,gpu_utilization_ratio,1,2025-01-01 00:00,300,0.25
          f,s,gpu_utilization_ratio,1,2025-01-01 00:05,300,0.75
          f,s,gpu_utilization_ratio,1,2025-01-01 00:10,300,1
      - input: source('rollups', 'block_files')
        rows: [{ rollup_name: timelines, filename: f }]
    expect:
      format: csv
      rows: |
        run_key,run_weight,gpu_utilization_ratio,unmeasured_reason
        recorded,1,0.25,
        brief,4,,under_a_minute
        crossed,1,,process_outside_run
        sampled,1,0.5,
