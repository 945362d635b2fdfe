models:
  - name: fct_job_gpu_roofline
    config:
      materialized: incremental
      unique_key: job_key
      meta:
        needs: [rollups.rooflines, rollups.warnings]
        visible_to: job
        pseudonymous:
          kept: [
            job_key, node_name, device_name, tensor_precision, tensor_precision_source, busiest_pipe,
            bound_by, gpu_model, hint, attribution
          ]
    description: >
      One row per attempt and card with profiling counters.
    data_tests:
      - one_row_per:
          name: one_row_each_in_fct_job_gpu_roofline
          arguments: { columns: [job_key, node_name, device_name] }
    columns:
      - name: job_key
        data_type: varchar
        description: "{{ doc('job_key') }}"
        data_tests:
          - parent_exists:
              name: fct_job_gpu_roofline_join_to_fct_jobs
              arguments: { to: ref('fct_jobs') }
      - name: node_name
        data_type: varchar
        description: The node.
      - name: device_name
        data_type: varchar
        description: The card, as in fct_job_device_metrics.
      - name: sample_count
        data_type: bigint
        description: Samples with a load and a profiling counter.
      - name: active_sample_count
        data_type: bigint
        description: Those with an engine activity, or else a utilization, of 0.01 or more. All figures below are over these.
      - name: active_sample_ratio
        data_type: double
        description: Their share.
      - name: coverage_ratio
        data_type: double
        description: The share of its cards' time with profiling counters.
      - name: mean_fp64_flops
        data_type: double
        description: The paper's performance of one GPU, FP64 activity times peak, per second. It leaves out tensor cores.
      - name: mean_arithmetic_intensity
        data_type: double
        description: The mean of the paper's intensity, in FP64 operations a byte. A sample without DRAM activity has none.
      - name: memory_bound_ratio
        data_type: double
        description: The share whose FP64 intensity is below the card's balance point.
      - name: sm_activity_ratio
        data_type: double
        description: Mean share of SM cycles with a warp.
      - name: dram_activity_ratio
        data_type: double
        description: Mean share of the memory bandwidth.
      - name: fp64_activity_ratio
        data_type: double
        description: Mean activity of the FP64 pipes.
      - name: fp32_activity_ratio
        data_type: double
        description: Mean activity of the FP32 pipes.
      - name: fp16_activity_ratio
        data_type: double
        description: Mean activity of the FP16 pipes.
      - name: tensor_activity_ratio
        data_type: double
        description: Mean activity of the tensor pipes.
      - name: dram_bytes_per_second
        data_type: double
        description: Mean traffic of one GPU's memory.
      - name: fp64_scaled_flops
        data_type: double
        description: Mean rate of one GPU's FP64 pipes, scaled by the SM clock where it is recorded.
      - name: fp64_scaled_intensity
        data_type: double
        description: That over dram_bytes_per_second.
      - name: fp64_memory_bound_ratio
        data_type: double
        description: The share in which they were less active than the memory.
      - name: fp32_scaled_flops
        data_type: double
        description: Mean rate of one GPU's FP32 pipes, scaled by the SM clock where it is recorded.
      - name: fp32_scaled_intensity
        data_type: double
        description: That over dram_bytes_per_second.
      - name: fp32_memory_bound_ratio
        data_type: double
        description: The share in which they were less active than the memory.
      - name: fp16_scaled_flops
        data_type: double
        description: Mean rate of one GPU's FP16 pipes, scaled by the SM clock where it is recorded.
      - name: fp16_scaled_intensity
        data_type: double
        description: That over dram_bytes_per_second.
      - name: fp16_memory_bound_ratio
        data_type: double
        description: The share in which they were less active than the memory.
      - name: tensor_scaled_flops
        data_type: double
        description: Mean rate of one GPU's tensor pipes, scaled by the SM clock where it is recorded. Null if the precision is unknown.
      - name: tensor_scaled_intensity
        data_type: double
        description: That over dram_bytes_per_second.
      - name: tensor_memory_bound_ratio
        data_type: double
        description: The share in which they were less active than the memory.
      - name: clock_scaled_ratio
        data_type: double
        description: The share that could be scaled by the clock. The others are taken at boost.
      - name: tensor_precision
        data_type: varchar
        description: One of fp64, tf32, fp16, bf16, int8, mixed and unknown. Null without tensor work.
      - name: tensor_precision_source
        data_type: varchar
        description: Either counters or declared.
      - name: busiest_pipe
        data_type: varchar
        description: Of fp64, fp32, fp16 and tensor, the most active that was recorded.
      - name: compute_activity_ratio
        data_type: double
        description: Mean activity of each sample's busiest pipe.
      - name: busiest_memory_bound_ratio
        data_type: double
        description: The share in which even that was less active than the memory.
      - name: roof_ratio
        data_type: double
        description: How near its roof it ran, as the mean of each sample's greatest activity of a pipe or the memory.
      - name: has_every_counter
        data_type: boolean
        description: FP64, FP32, tensor and DRAM activity were all recorded. Otherwise roof_ratio is a lower bound.
      - name: bound_by
        data_type: varchar
        description: Which roof is nearer, compute or memory, or else idle. Null where the counters cannot say. It needs no peaks.
      - name: gpu_model
        data_type: varchar
        description: As in dim_gpu_models, or mixed. Null if unknown, as are then all rates and the paper's figures.
      - name: has_unconfirmed_peak
        data_type: boolean
        description: dim_gpu_models marks one of that model's figures as unconfirmed.
      - name: hint
        data_type: varchar
        description: Why a rate is null, and what would give it.
      - name: attribution
        data_type: varchar
        description: As in fct_job_metrics.
      - name: is_shared
        data_type: boolean
        description: Other jobs used the same card, so the figures blame nobody.
      - name: is_exact
        data_type: boolean
        description: False if it reached the lake after its samples had expired. It then has no heatmap.
      - name: mean_memory_bytes
        data_type: double
        description: Memory in use, over all samples.
      - name: max_memory_bytes
        data_type: bigint
        description: Its peak.
      - name: mean_power_watts
        data_type: double
        description: Power, over all samples.
