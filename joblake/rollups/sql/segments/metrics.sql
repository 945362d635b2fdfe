-- One row per metric that the chunk has.
select column_name
from (describe select {{ metric_columns() }} from slotted)  -- noqa: PRS
