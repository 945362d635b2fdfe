models:
  - name: dim_gpu_models
    config:
      meta:
        visible_to: everyone
        pseudonymous:
          kept: [
            gpu_model, peak_source, unconfirmed_figures, measured_figures, configured_figures,
            outlying_figures, name_keys
          ]
    description: >
      One row per GPU model, with its dense peak rates. For each figure a setting beats mixbench,
      which beats the shipped table. A figure is null if the card lacks it or it is not known.
    data_tests:
      - one_row_per:
          name: one_row_each_in_dim_gpu_models
          arguments: { columns: [gpu_model] }
    columns:
      - name: gpu_model
        data_type: varchar
        description: The model's name in the shipped table, else in the settings, else in mixbench's output.
      - name: boost_clock_mhz
        data_type: double
        description: The SM clock at which the rates hold.
      - name: tensor_clock_mhz
        data_type: double
        description: The SM clock at which the TF32, FP16 and INT8 tensor rates hold. Lower than the boost clock on Hopper.
      - name: bandwidth_bytes_per_second
        data_type: double
        description: The peak bandwidth of its memory.
      - name: fp64_flops
        data_type: double
        description: FP64 operations per second, without tensor cores.
      - name: fp32_flops
        data_type: double
        description: FP32 operations per second, without tensor cores.
      - name: fp16_flops
        data_type: double
        description: FP16 operations per second, without tensor cores.
      - name: packed_fp32_flops
        data_type: double
        description: FP32 operations per second on pairs of numbers, where mixbench measured them.
      - name: integer_ops_per_second
        data_type: double
        description: 32-bit integer operations per second, where mixbench measured them.
      - name: tensor_fp64_flops
        data_type: double
        description: FP64 operations per second on tensor cores.
      - name: tensor_tf32_flops
        data_type: double
        description: TF32 operations per second on tensor cores.
      - name: tensor_fp16_flops
        data_type: double
        description: FP16 operations per second on tensor cores. BF16 has the same rate on cards that have it.
      - name: tensor_int8_flops
        data_type: double
        description: INT8 operations per second on tensor cores.
      - name: fp64_balance_flops_per_byte
        data_type: double
        description: The arithmetic intensity below which FP64 work is bound by memory.
      - name: peak_source
        data_type: varchar
        description: "The best source of any of its figures: `setting`, `mixbench` or `shipped`. Null if it has none."
      - name: unconfirmed_figures
        data_type: varchar[]
        description: The columns whose shipped figure was not checked against a source that quotes the vendor.
      - name: measured_figures
        data_type: varchar[]
        description: The columns that come from mixbench.
      - name: configured_figures
        data_type: varchar[]
        description: The columns that come from the settings.
      - name: outlying_figures
        data_type: varchar[]
        description: The measured or configured columns that are more than 50% off the shipped figure.
      - name: name_keys
        data_type: varchar[]
        description: The names that stand for it, without case, punctuation or brand.
