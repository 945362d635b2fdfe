models:
  - name: rpt_roofline_heatmap
    config:
      meta:
        needs: [rollups.heat]
        visible_to: staff
        pseudonymous:
          kept: [cluster, roofline, pipe, gpu_model]
    description: >
      One row per cluster, month and cell of the whole system's roofline heatmaps, with samples that
      went to no job.
    data_tests:
      - one_row_per:
          name: one_row_each_in_rpt_roofline_heatmap
          arguments: { columns: [cluster, usage_month, roofline, pipe, gpu_model, from_flops, from_intensity] }
    columns:
      - name: cluster
        data_type: varchar
        description: The cluster.
      - name: usage_month
        data_type: date
        description: The first day of the month in which the job started, or else of the sample's in UTC.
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
