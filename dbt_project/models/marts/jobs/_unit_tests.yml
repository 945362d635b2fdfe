unit_tests:
  - name: energy_is_the_greater_of_cards_and_node
    description: >-
      Two cards at 250 W for two hours are 1 kWh, and half of a node's 4 kWh is 2. Half of one such
      card is 0.25 kWh. Cost and CO2 include a PUE of 1.5. Samples of under half the time give no
      figure.
    model: fct_job_energy
    overrides: { macros: { in_scope: true } }
    given:
      - input: source('settings', 'lake')
        rows: [{ pue: 1.5, price_per_kwh: 0.25, co2_kg_per_kwh: 0.5 }]
      - input: ref('int_jobs')
        format: csv
        rows: |
          job_key,card_count
          node,2
          cards,2
          slice,0.5
          sparse,2
      - input: ref('int_statistics_covered')
        format: csv
        rows: |
          job_key,metric,is_shared,time_weighted_mean,covered_seconds,expected_device_count,span_seconds
          node,power_watts,false,250,14400,2,7200
          cards,power_watts,false,250,7200,2,7200
          slice,power_watts,true,250,7200,1,7200
          sparse,power_watts,false,250,7199,2,7200
      - input: ref('int_node_energy_shared')
        format: csv
        rows: |
          job_key,energy_joules,share_ratio
          node,14400000,0.5
          cards,1800000,1
    expect:
      format: csv
      rows: |
        job_key,energy_source,is_apportioned,energy_kwh,cost,co2_kg
        node,node,true,2,0.75,1.5
        cards,gpus,false,1,0.375,0.75
        slice,gpus,true,0.25,0.09375,0.1875

  - name: coverage_is_of_the_device_time_held
    description: >-
      150 seconds are three quarters of two devices for 100. Coverage is at most 1, and a job
      without a length has none.
    model: fct_job_metrics
    given:
      - input: ref('int_statistics_covered')
        format: csv
        rows: |
          job_key,covered_seconds,expected_device_count,span_seconds
          gaps,150,2,100
          overhang,210,2,100
          instant,0,2,0
    expect:
      format: csv
      rows: |
        job_key,coverage_ratio
        gaps,0.75
        overhang,1
        instant,

  - name: a_steps_cpu_time_is_null_if_its_cpus_cannot_give_it
    description: >-
      One CPU can give twice its 100 seconds and a minute, which is 320. A gauge of 150% is 1.5
      cards.
    model: fct_job_steps
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        rows: [{ job_key: j }]
      - input: ref('int_steps_merged')
        format: csv
        rows: |
          job_key,step_id,cpu_count,elapsed_seconds,used_cpu_milliseconds,gpu_gauge_percent
          j,0,1,100,320000,150
          j,1,1,100,321000,
    expect:
      format: csv
      rows: |
        step_id,used_cpu_seconds,gauge_busy_gpu_count
        0,320,1.5
        1,,
