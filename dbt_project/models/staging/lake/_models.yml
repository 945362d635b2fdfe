models:
  - name: stg_lake__files
    description: One row per ingested file, with how it was read.
  - name: stg_lake__sample_days
    description: One row per table of samples and UTC day.
