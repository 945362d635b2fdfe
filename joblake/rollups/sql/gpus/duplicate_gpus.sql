-- One row if a host has twins, which are GPUs that may be the same ones under different
-- identifiers, so that `counted_once` may differ from `chosen`. Else none.
select 1
where exists (
    select 1 from devices
    where twin_bit is not null
)
