-- One row per sample, with its GPU's position in the polling round if it has no identifier.
select stored_rows.* replace (rounds.position as gpu_position)
from stored_rows
left join rounds
    on
        if({{ is_unidentified() }}, {{ source_of_unidentified() }}, null) = rounds.source
        and stored_rows.sampled_at = rounds.sampled_at
where rounds.source is null or rounds.position is not null
