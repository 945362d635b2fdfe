-- One row per reading, for the tables of samples that have no tallies.
select
    *,
    null::bigint as tally_nothing
from slotted
