-- One row per segment, with null for the sums that `distrusted` rules out.
{% set keys = 'device_id, producer_id, bin, since_us, row_count, first_us, last_us, reset_count' %}
{% set sums = 'columns(measured.* exclude (slot_id, ' ~ keys ~ '))' %}
select
    measured.slot_id,
    {{ keys }},
    case when not {{ is_distrusted('alias(' ~ sums ~ ')') }} then {{ sums }} end
from measured
left join distrusted on measured.slot_id = distrusted.slot_id
