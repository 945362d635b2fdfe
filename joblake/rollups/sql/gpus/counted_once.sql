-- One row per reading. In each five minutes, a host's metric comes from the best of its twins that
-- has it.
{% set metric = 'columns(chosen.* exclude (' ~ reading_keys() ~ '))' %}
select
    chosen.device_id,
    producer_id,
    sampled_us,
    since_us,
    is_reset,
    case
        when
            alias({{ metric }}) like 'given_own%'
            or better_bits & bit_or(if({{ metric }} is null, 0, twin_bit)) over (
                partition by cluster, host, is_mig, {{ bin_of('sampled_us') }}
            ) = 0
            then {{ metric }}
    end
from chosen
inner join devices on chosen.device_id = devices.device_id
where twin_bit is not null
union all by name
select * from chosen
where device_id in (
    select device_id from devices
    where twin_bit is null
)
