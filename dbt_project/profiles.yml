# joblake sets the variable. dbt parses the project again whenever anything here changes.
joblake:
  target: lake
  outputs:
    lake:
      type: duckdb
      path: "{{ env_var('JOBLAKE_WORK') }}/build.duckdb"
      # Only this file is published.
      attach:
        - path: "{{ env_var('JOBLAKE_WORK') }}/marts.duckdb"
          alias: marts
      plugins:
        - module: joblake_dagster.runtime.dbt_plugin
      threads: 2
      # Unlike `settings`, these are not set again for each model and test.
      config_options:
        autoinstall_known_extensions: false
        preserve_insertion_order: false
        # Keeps DuckDB from stopping to rewrite the file after each model.
        checkpoint_threshold: 1GiB
        disabled_compression_methods: dict_fsst
      settings:
        TimeZone: UTC
        # Up to this many keys of a join reach the scan as a list, by which it passes over files.
        dynamic_or_filter_threshold: 500
