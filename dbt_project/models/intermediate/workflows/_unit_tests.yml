unit_tests:
  - name: the_most_specific_evidence_names_a_program
    description: >-
      PyTorch outweighs NumPy and Python. A module that was merely loaded counts neither beside
      recorded imports nor for a system program. A name that points to two categories points to
      neither.
    model: int_programs_matched
    given:
      - input: source('settings', 'applications')
        format: csv
        rows: |
          application,category,is_ai,is_python,role,is_sites,signs
          Python,unknown,,true,language,false,[executable/python*]
          NumPy,general_numerics,false,true,general,false,[package/numpy]
          PyTorch,ai,true,true,framework,false,"[package/torch, word/torch]"
          VASP,materials,false,false,application,false,"[module/vasp, word/vasp]"
      - input: ref('int_programs_found')
        format: csv
        rows: |
          program_key,source,executable,run_uuid,modules,found_in
          1,xalt,/usr/bin/python3,a,,
          2,xalt,/usr/bin/python3,b,vasp/6,
          3,xalt,/home/ann/a.out,,vasp/6,
          4,xalt,/usr/bin/tar,,vasp/6,
          5,job_name,,,,vasp6-relax
          6,job_name,,,,torch-vasp
      - input: ref('int_xalt_details')
        format: csv
        rows: |
          run_uuid,kind,text
          a,package,numpy
          a,package,torch
          b,package,numpy
      - { input: ref('stg_xalt__libraries'), rows: [] }
      - { input: ref('stg_xalt__links'), rows: [] }
    expect:
      format: csv
      rows: |
        program_key,application
        1,PyTorch
        2,NumPy
        3,VASP
        5,VASP

  - name: confidence_follows_the_kind_of_evidence
    description: >-
      The workflow guide's table gives each confidence. Python alone is unknown, which is not the
      same as not AI.
    model: int_programs_classified
    given:
      - input: ref('int_programs_found')
        format: csv
        rows: |
          program_key,source,found_in,executable
          1,xalt,,/opt/vasp
          2,xalt,,a.out
          3,xalt,,a.out
          4,step,vasp,vasp
          5,job_name,vasp-relax,
          6,xalt,,/usr/bin/python3
      - input: ref('int_programs_matched')
        format: csv
        rows: |
          program_key,origin,remoteness,role,category,is_ai
          1,executable,1,application,materials,false
          2,library,1,application,materials,false
          3,modules,3,application,materials,false
          4,executable,1,application,materials,false
          5,name,3,application,materials,false
          6,executable,1,language,unknown,
      - { input: "source('settings', 'install_paths')", rows: [] }
    expect:
      format: csv
      rows: |
        program_key,workflow_category,is_ai,evidence,confidence
        1,materials,false,executable,high
        2,materials,false,library,medium
        3,materials,false,module,low
        4,materials,false,step_name,medium
        5,materials,false,job_name,low
        6,unknown,,,

  - name: sampled_runs_count_as_one_over_their_probability
    description: >-
      The runs stand for 4 + 1 + 1 and last 40 + 20 seconds. The one without an end adds no run
      time, but weighs the last 60 seconds of its job.
    model: int_job_programs
    overrides: { macros: { in_scope: true } }
    given:
      - input: ref('int_jobs')
        rows: [{ job_key: j, started_at: "2025-01-01 00:00", elapsed_seconds: 100 }]
      - input: ref('int_programs_classified')
        rows: [{ program_key: 1, source: xalt }]
      - input: ref('int_xalt_runs_attached')
        format: csv
        rows: |
          job_key,program_key,probability,started_at,run_seconds
          j,1,0.25,2025-01-01 00:00:00,10
          j,1,1,2025-01-01 00:00:10,20
          j,1,1,2025-01-01 00:00:40,
      - { input: ref('int_step_programs'), rows: [] }
      - { input: "source('settings', 'overrides')", rows: [] }
    expect:
      rows: [{ recorded_run_count: 3, run_count: 6, run_seconds: 60, weight_seconds: 120 }]

  - name: the_main_application_has_the_best_evidence_unless_it_is_brief
    description: >-
      The best evidence wins, then the use of a GPU, then the longest run. Nine seconds are under a
      tenth of 100, so such a program is passed over, or has low confidence if it is alone.
    model: int_job_applications
    given:
      - input: ref('int_programs_classified')
        format: csv
        rows: |
          program_key,source,evidence,confidence
          1,xalt,executable,high
          2,xalt,executable,high
      - input: ref('int_job_programs')
        format: csv
        rows: |
          job_key,program_key,application,source,is_utility,recorded_run_count,precedence,has_used_gpu,weight_seconds,elapsed_seconds
          evidence,1,a,xalt,false,1,1,false,10,100
          evidence,2,b,xalt,false,1,3,true,100,100
          gpu,1,a,xalt,false,1,1,true,50,100
          gpu,2,b,xalt,false,1,1,false,100,100
          longest,1,a,xalt,false,1,1,false,50,100
          longest,2,b,xalt,false,1,1,false,100,100
          brief,1,a,xalt,false,1,1,false,9,100
          brief,2,b,xalt,false,1,3,false,100,100
          alone,1,a,xalt,false,1,1,false,9,100
    expect:
      format: csv
      rows: |
        job_key,application,is_main,confidence
        evidence,a,true,high
        evidence,b,false,high
        gpu,a,true,high
        gpu,b,false,high
        longest,a,false,high
        longest,b,true,high
        brief,a,false,high
        brief,b,true,high
        alone,a,true,low

  - name: a_project_description_decides_only_where_nothing_else_does
    description: >-
      An application or an override beats the project's title, and a title with two categories
      settles nothing. A second field makes a job mixed, unless its confidence is low.
    model: int_job_workflows
    overrides: { macros: { in_scope: true } }
    given:
      - input: source('settings', 'categories')
        format: csv
        rows: |
          category,is_ai,phrase_regex
          ai,true,(deep learning)
          climate,false,(climate)
      - input: ref('int_jobs')
        format: csv
        rows: |
          job_key
          mixed
          barely-mixed
          overridden
          described
          ambiguous
      - input: ref('int_job_applications')
        format: csv
        rows: |
          job_key,is_main,workflow_category,is_ai,evidence,confidence
          mixed,true,materials,false,executable,high
          mixed,false,ai,true,library,medium
          barely-mixed,true,materials,false,executable,high
          barely-mixed,false,ai,true,module,low
      - input: ref('int_job_programs')
        format: csv
        rows: |
          job_key,given_category,given_is_ai,given_reason
          overridden,climate,false,line 2
      - input: ref('int_job_projects')
        format: csv
        rows: |
          job_key,title
          mixed,Deep learning
          overridden,Deep learning
          described,Deep learning
          ambiguous,Deep learning for climate models
      - { input: ref('int_programs_classified'), rows: [] }
    expect:
      format: csv
      rows: |
        job_key,workflow_category,is_ai,evidence,is_mixed
        mixed,materials,false,executable,true
        barely-mixed,materials,false,executable,false
        overridden,climate,false,override,false
        described,ai,true,project_description,false
        ambiguous,unknown,,,false
