models:
  - name: dim_allocations
    config:
      meta:
        pseudonymous:
          kept: [origin, field_of_science, cluster, status]
          hashed: [allocation_key, pi, members, user_name]
          hashed_if_personal: [project, account, partition_name]
    description: >
      One row per allocation and period, from a sheet, ColdFront or Slurm's GrpTRESMins. A renewal
      is a row of its own, and a supplement is added to its award.
    data_tests:
      - one_row_per:
          name: one_row_each_in_dim_allocations
          arguments: { columns: [allocation_key] }
    columns:
      - name: allocation_key
        data_type: varchar
        description: Identifies the allocation. Treat it as opaque.
      - name: origin
        data_type: varchar
        description: "Where it is from: sheet, coldfront or slurm."
      - name: project
        data_type: varchar
        description: The project's name or code; the account if it has none.
      - name: title
        data_type: varchar
        description: The project's title.
      - name: description
        data_type: varchar
        description: What the project does.
      - name: pi
        data_type: varchar
        description: Its principal investigator.
      - name: field_of_science
        data_type: varchar
        description: Its field.
      - name: members
        data_type: varchar
        description: Its members, separated by commas. A job is charged by its account, not by these.
      - name: cluster
        data_type: varchar
        description: The clusters that it is for, separated by commas. Null for all.
      - name: account
        data_type: varchar
        description: The Slurm accounts that share it, separated by commas. Those below them count too.
      - name: user_name
        data_type: varchar
        description: The user, if it is Slurm's limit for only one.
      - name: partition_name
        data_type: varchar
        description: The partition, if it is Slurm's limit for only one.
      - name: start_date
        data_type: date
        description: Its first day. Null if unknown.
      - name: end_date
        data_type: date
        description: Its last day. Null if it has none, or that is unknown.
      - name: period_number
        data_type: bigint
        description: 1 for the first known allocation of these accounts, 2 after one renewal, and so on.
      - name: status
        data_type: varchar
        description: As its origin words it.
      - name: is_closed
        data_type: boolean
        description: Its status says that it is over, or ColdFront no longer lists it.
      - name: gpu_hours
        data_type: double
        description: GPU-hours granted. Null if it sets no such limit.
      - name: cpu_hours
        data_type: double
        description: CPU-hours granted. Null if it sets no such limit.
      - name: billing_hours
        data_type: double
        description: Hours of Slurm's billing units granted. Null if it sets no such limit.
      - name: reported_gpu_hours
        data_type: double
        description: GPU-hours used, by ColdFront's own count. That stays 0 unless the site updates it.
      - name: reported_cpu_hours
        data_type: double
        description: The same for CPU-hours.
      - name: reported_billing_hours
        data_type: double
        description: The same for billing hours.
