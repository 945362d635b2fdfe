unit_tests:
  - name: supplements_add_up_and_slurms_limits_reset
    description: >-
      Rows that end together are one award of 1,000 + 200 hours, and the renewal is period 2.
      Slurm's 600 minutes are 10 hours in each quarter up to the latest job.
    model: int_allocations
    given:
      - input: source('settings', 'lake')
        rows: [{ timezone: UTC }]
      - input: ref('int_jobs')
        rows: [{ started_at: "2025-05-01" }]
      - input: ref('int_allocations_stated')
        format: csv
        rows: |
          origin,resource,hours,start_date,end_date
          sheet,gpu,1000,2025-01-01,2025-12-31
          sheet,gpu,200,2025-06-01,2025-12-31
          sheet,gpu,500,2026-01-01,2026-12-31
      - input: source('settings', 'slurm_limits')
        rows: [{ cluster: c, since_date: "2025-02-15", reset_months: 3 }]
      - input: ref('int_association_periods')
        rows: [{ cluster: c, group_tres_minutes: gres/gpu=600, is_current: true }]
    expect:
      format: csv
      rows: |
        origin,period_number,start_date,end_date,gpu_hours,cpu_hours
        sheet,1,2025-01-01,2025-12-31,1200,
        sheet,2,2026-01-01,2026-12-31,500,
        slurm,1,2025-02-15,2025-03-31,10,
        slurm,2,2025-04-01,2025-06-30,10,

  - name: a_newer_sheet_corrects_renews_or_withdraws
    description: >-
      Each account had 100 hours. A row that overlaps corrects them, a later period leaves them as
      history, a denied request for more changes nothing, and a cancellation withdraws them.
    model: int_allocations_stated
    given:
      - input: ref('int_allocation_rows_kept')
        format: csv
        rows: |
          origin,account,version,standing,status,start_date,end_date,gpu_hours
          sheet,corrected,1,granted,,2025-01-01,2025-12-31,100
          sheet,corrected,2,granted,,2025-01-01,2025-12-31,200
          sheet,renewed,1,granted,,2025-01-01,2025-12-31,100
          sheet,renewed,2,granted,,2026-01-01,2026-12-31,300
          sheet,denied,1,granted,,2025-01-01,2025-12-31,100
          sheet,denied,2,not_granted,Denied,2025-01-01,2025-12-31,500
          sheet,withdrawn,1,granted,,2025-01-01,2025-12-31,100
          sheet,withdrawn,2,not_granted,Cancelled,2025-01-01,2025-12-31,500
      - { input: ref('int_clusters'), rows: [] }
      - { input: ref('int_coldfront_servers'), rows: [] }
    expect:
      format: csv
      rows: |
        account,hours
        corrected,200
        renewed,100
        renewed,300
        denied,100

  - name: the_nearest_account_is_charged_and_then_the_later_start
    description: >-
      The team is below the lab, so its own allocation comes before the lab's, although it is older.
    model: int_allocation_accounts
    given:
      - input: ref('int_clusters')
        rows: [{ cluster: c }]
      - input: ref('int_association_periods')
        rows: [{ cluster: c, account: team, parent_account: lab }]
      - input: ref('int_allocations')
        format: csv
        rows: |
          allocation_key,account,is_closed,start_date
          award,lab,false,2024-01-01
          renewal,lab,false,2025-01-01
          own,team,false,2023-01-01
    expect:
      format: csv
      rows: |
        account,allocation_key,precedence
        lab,renewal,1
        lab,award,2
        team,own,1
        team,renewal,2
        team,award,3

  - name: a_job_between_allocations_has_the_nearest_project
    description: >-
      14 February is 14 days after the first allocation and 15 before the second. A day later it is
      the other way round.
    model: int_account_projects
    given:
      - input: ref('int_allocation_accounts')
        format: csv
        rows: |
          origin,cluster,account,project,start_date,end_date
          sheet,c,lab,first,2025-01-01,2025-01-31
          sheet,c,lab,second,2025-03-01,2025-03-31
      - input: ref('int_jobs')
        format: csv
        rows: |
          cluster,account,job_date
          c,lab,2025-01-31
          c,lab,2025-02-14
          c,LAB,2025-02-15
    expect:
      format: csv
      rows: |
        job_date,project
        2025-01-31,first
        2025-02-14,first
        2025-02-15,second
