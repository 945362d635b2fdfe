"""From raw batches to the published marts. dbt itself is run by the orchestration."""
