models:
  - name: int_id_ranges_cut
    description: One row per range of job ids whose sightings and steps fit the memory limit together.
  - name: int_key_ranges_cut
    description: One row per range of attempts whose jobs and devices fit the memory limit together.
  - name: int_files_placed
    description: One row per file, with its observation time and the cluster of rows that name none.
  - name: int_sightings_relabelled
    description: One row per file and job that another file has under another cluster name or time zone.
  - name: int_job_sightings
    description: One row per sighting of a job attempt or array range, with its cluster and when it was observed.
  - name: int_step_sightings
    description: One row per sighting of a job step, with its cluster.
  - name: int_sightings_named
    description: One row per sighting of an attempt, with its shown id.
  - name: int_sightings_keyed
    description: One row per sighting of an attempt, with the attempt's key.
    data_tests:
      - one_row_per:
          name: each_sighting_has_one_attempt
          arguments: { columns: [file_id, record_number] }
  - name: int_attempts_merged
    description: One row per attempt, merged from its sightings.
  - name: int_attempts_sized
    description: One row per attempt, with what it held and for how long that is counted.
  - name: int_attempt_ids
    description: One row per started attempt and id by which a step or an epilog may name it.
  - name: int_steps_merged
    description: One row per step, with its attempt.
  - name: int_steps_summed
    description: One row per attempt with steps, with their use together.
  - name: int_jobstats_summed
    description: One row per attempt with a Jobstats summary.
  - name: int_gpu_reports_attached
    description: One row per epilog report, with its attempt.
  - name: int_gpu_processes_placed
    description: One row per GPU process and attempt under which it was recorded, with how well it fits.
  - name: int_gpu_processes_attributed
    description: The same rows, of which at most one counts for each process.
  - name: int_process_records_summed
    description: One row per attempt for which an epilog reported.
  - name: int_node_reports_attached
    description: One row per report of the node collector, with its attempt.
  - name: int_gpu_memory_held
    description: One row per attempt and sampled card on which a process held memory.
  - name: int_node_cards_chosen
    description: One row per attempt and card that the node collector saw, from its best report.
  - name: int_node_processes_counted
    description: One row per process that the node collector recorded for an attempt.
  - name: int_node_cards_measured
    description: One row per attempt and card that the node collector saw, with its use.
  - name: int_node_records_summed
    description: One row per attempt for which the node collector's records are the evidence.
  - name: int_sreports_chosen
    description: One row per period, cluster and resource that sreport reported on.
  - name: int_hosts_named
    description: One row per node with a snapshot or a setting, and name by which it may be known.
  - name: int_node_holdings
    description: One row per attempt, node and day with samples, with what it held there.
  - name: int_rollup_queries
    description: One row per query that rolls up a day of samples.
  - name: int_rollups_refreshed
    description: One row per table of samples and day, whose durable rollup is now up to date.
  - name: int_statistics_covered
    description: One row per attempt and metric, per node of it and per device of that.
  - name: int_gpu_samples_summed
    description: One row per attempt with samples of its cards.
  - name: int_gpu_evidence_gathered
    description: One row per attempt that held GPUs, with what each source says of their use.
  - name: int_node_energy_shared
    description: One row per attempt with Slurm's energy, and its share of that.
  - name: int_hosts_matched
    description: One row per host in the samples, with its node.
  - name: int_days_with_use
    description: One row per attempt and day, with the attempt's use spread evenly.
    config:
      # It stands between marts; in its own group the graph would run backwards.
      meta: { dagster: { group: marts } }
