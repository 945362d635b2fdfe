# joblake sets the variable. dbt parses the project again whenever anything here changes.
joblake:
  target: lake
  outputs:
    lake:
      type: duckdb
      path: "{{ env_var('JOBLAKE_BUILD_FILE') }}"
      threads: 3
      # Unlike `settings`, these are not set again for each model and test.
      config_options:
        autoinstall_known_extensions: false
        preserve_insertion_order: false
        # Keeps DuckDB from stopping to rewrite the file after each model.
        checkpoint_threshold: 1GiB
      settings:
        TimeZone: UTC
