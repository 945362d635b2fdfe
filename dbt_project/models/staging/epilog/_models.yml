models:
  - name: stg_epilog__processes
    description: One row per NVML process record of a report.
  - name: stg_epilog__reports
    description: One row per epilog report in a comment or a file.
