models:
  - name: fct_job_steps
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        stage: accounting
        needs: [raw.slurm_steps]
        visible_to: job
        pseudonymous:
          kept: [job_key, step_id, state, node_list]
    description: >
      One row per step of an attempt.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_steps
          arguments: { columns: [job_key, step_id] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_steps_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: step_id
        data_type: varchar
        description: batch, extern, interactive or the step's number.
      - name: step_name
        data_type: varchar
        description: The step's name; by default its program.
      - name: state
        data_type: varchar
        description: The step's own state, which can differ from the job's.
      - name: exit_code
        data_type: bigint
        description: The exit code, once it has ended.
      - name: exit_signal
        data_type: bigint
        description: The signal that ended it, or 0.
      - name: started_at
        data_type: timestamptz
        description: When it started.
      - name: ended_at
        data_type: timestamptz
        description: When it ended, which can be after its job.
      - name: elapsed_seconds
        data_type: bigint
        description: Time running.
      - name: node_list
        data_type: varchar
        description: The nodes, as a Slurm host list.
      - name: node_count
        data_type: bigint
        description: Nodes allocated.
      - name: cpu_count
        data_type: bigint
        description: CPUs allocated.
      - name: gpu_count
        data_type: bigint
        description: GPUs that it could use. Steps repeat their job's, so do not add these up.
      - name: task_count
        data_type: bigint
        description: Tasks run.
      - name: used_cpu_seconds
        data_type: double
        description: The larger of TotalCPU and the CPU time in TRESUsageInTot.
      - name: max_task_memory_bytes
        data_type: bigint
        description: MaxRSS, the peak of its largest task.
      - name: peak_memory_bytes
        data_type: bigint
        description: The sum of its tasks' peaks, or MaxRSS times the tasks. An upper estimate.
      - name: disk_read_bytes
        data_type: bigint
        description: Bytes read by all tasks.
      - name: disk_write_bytes
        data_type: bigint
        description: Bytes written by all tasks.
      - name: energy_joules
        data_type: bigint
        description: Slurm's ConsumedEnergy for its nodes.
      - name: gauge_busy_gpu_count
        data_type: double
        description: Slurm's gres/gpuutil summed over tasks, as a number of busy cards. A high-water mark, not a mean.
      - name: gauge_gpu_memory_bytes
        data_type: bigint
        description: Slurm's gres/gpumem summed over tasks.
      - name: submit_line
        data_type: varchar
        description: The command that started it.
