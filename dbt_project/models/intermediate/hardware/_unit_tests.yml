unit_tests:
  - name: a_setting_beats_mixbench_which_beats_the_shipped_table
    description: >-
      The better run gives a bandwidth of 80, so the balance is 1,000 / 80. The setting's 4,000 is
      twice the shipped figure, and so is outlying.
    model: int_gpu_models
    given:
      - input: ref('int_gpu_names')
        rows: [{ name_key: x, gpu_model: X }]
      - input: source('settings', 'gpu_figures')
        format: csv
        rows: |
          gpu_model,origin,figure,amount
          X,shipped,bandwidth_bytes_per_second,100
          X,shipped,fp64_flops,1000
          X,shipped,fp32_flops,2000
          X,setting,fp32_flops,4000
      - input: ref('stg_hardware__mixbench_runs')
        format: csv
        rows: |
          gpu_model,bandwidth_bytes_per_second,fp32_flops
          NVIDIA X,70,1900
          NVIDIA X,80,
    expect:
      format: csv
      rows: |
        bandwidth_bytes_per_second,fp32_flops,fp16_flops,fp64_balance_flops_per_byte,outlying_figures
        80,4000,,12.5,[fp32_flops]
