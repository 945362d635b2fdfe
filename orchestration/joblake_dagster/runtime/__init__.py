"""What runs the definitions: the processes of Dagster and dbt, and the history of runs."""
