-- One row per reading in the chunk, with each metric as a whole number.
select
    {{ reading_keys() }},
    try_cast({{ each_metric() }}::double * {{ scale_of('alias(' ~ each_metric() ~ ')') }} as bigint)
from converted
where sampled_us >= getvariable('chunk_start') * 1000000
