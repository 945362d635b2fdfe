models:
  - name: rpt_reconciliation
    config:
      meta:
        needs: [raw.slurm_usage]
        pseudonymous:
          kept: [cluster, resource, likely_cause]
          hashed_if_personal: [account]
    description: >
      One row per cluster, period, account and resource with use, setting the lake's total beside
      sreport's. The periods are days, or those of the reports that were ingested.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_reconciliation
          arguments: { columns: [cluster, period_started_at, period_ended_at, account, resource] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster.
      - name: period_started_at
        data_type: timestamptz
        description: The start of the period.
      - name: period_ended_at
        data_type: timestamptz
        description: Its end. Today's is the last hour that slurmdbd has summed.
      - name: account
        data_type: varchar
        description: The account, without its subaccounts.
      - name: resource
        data_type: varchar
        description: cpu or gpu.
      - name: sreport_seconds
        data_type: bigint
        description: CPU- or GPU-seconds allocated, according to sreport.
      - name: lake_seconds
        data_type: bigint
        description: The same, from fct_jobs.
      - name: difference_seconds
        data_type: bigint
        description: The lake's total minus sreport's.
      - name: tolerance_seconds
        data_type: bigint
        description: How far they may differ because sreport rounded, or a suspended job crossed the period's edge. Mostly zero.
      - name: is_reconciled
        data_type: boolean
        description: The difference is within that.
      - name: likely_cause
        data_type: varchar
        description: If not, no_association, sreport_behind, unsized_jobs, runaway_job, resized_job or missing_jobs_or_reservation.
      - name: unsized_job_count
        data_type: bigint
        description: Attempts whose share is unknown, because no dump gave their size. lake_seconds lacks them.
