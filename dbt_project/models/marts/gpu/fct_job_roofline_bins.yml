models:
  - name: fct_job_roofline_bins
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.heat]
        visible_to: job
        pseudonymous:
          kept: [job_key, roofline, pipe, gpu_model]
    description: >
      One row per attempt and cell of its roofline heatmaps.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_roofline_bins
          arguments: { columns: [job_key, roofline, pipe, gpu_model, from_flops, from_intensity] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_roofline_bins_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: roofline
        data_type: varchar
        description: Either paper, with FP64 alone at boost, or busiest_pipe, scaled by the clock. Each has every active sample once, so choose one.
      - name: pipe
        data_type: varchar
        description: One of fp64, fp32, fp16 and tensor.
      - name: gpu_model
        data_type: varchar
        description: As in dim_gpu_models.
      - name: from_flops
        data_type: double
        description: The cell's least performance of one GPU. Null if the peak is unknown.
      - name: to_flops
        data_type: double
        description: Its end, the square root of two times that. Both are 0 for samples without arithmetic.
      - name: from_intensity
        data_type: double
        description: Its least operations a byte. Null also without DRAM activity.
      - name: to_intensity
        data_type: double
        description: Its end.
      - name: sample_count
        data_type: bigint
        description: The samples in it.
