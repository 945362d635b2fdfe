name: joblake
profile: joblake
require-dbt-version: ">=1.11.0"

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true

# The limits come from a table, so that changing them needs no new parse.
on-run-start: >-
  {% if flags.WHICH in ('build', 'run') %}
  set variable limits = (select limits from settings.limits);
  set memory_limit = getvariable('limits').memory_limit;
  set max_temp_directory_size = getvariable('limits').temporary_disk_limit;
  {% endif %}

# docs/architecture.md explains the keys of a model's `meta` that joblake reads.
models:
  joblake:
    +incremental_strategy: replace_scope
    +meta: { stage: diagnosis }
    staging:
      +materialized: view
      +schema: staging
      +meta: { stage: identity }
    intermediate:
      +materialized: table
      +schema: intermediate
      identity:
        +meta: { stage: identity }
      hardware:
        +meta: { stage: identity }
      jobs:
        +meta: { stage: accounting }
    marts:
      +materialized: table
      +database: marts
      +on_schema_change: fail
      +contract:
        enforced: true
