-- One row per instant of a source that gives several GPUs and identifies none. nvidia-smi asks a
-- node's GPUs in turn, within milliseconds, and then pauses. A row of an incomplete round could be
-- of any of them, and has no position.
{% set metric = metric_columns() %}
with instants as (
    select
        {{ source_of_unidentified() }} as source,
        sampled_at,
        greatest(unpack(min({{ metric }}) < max({{ metric }}))) as is_disputed,
        hash(unpack(count({{ metric }}) > 0)) as metrics
    from stored_rows
    where {{ is_unidentified() }}
    group by source, sampled_at
),

spaced as (
    select
        *,
        epoch_us(sampled_at)
        - lag(epoch_us(sampled_at)) over (partition by source order by sampled_at) as gap_us
    from instants
),

round_gaps as (
    select
        source,
        least(quantile_disc(gap_us, 0.97) // 2, 1000000) as pause_us
    from spaced
    group by source
),

numbered as (
    select
        *,
        count(*) filter (gap_us >= pause_us) over (partition by source order by sampled_at) as round
    from spaced
    inner join round_gaps using (source)
),

sized as (
    select
        *,
        row_number() over (same_round order by sampled_at) - 1 as position,
        -- One GPU's metrics may come one after another too.
        if(
            count(distinct metrics) over same_round < count(*) over same_round,
            count(*) over same_round,
            1
        ) as size
    from numbered
    window same_round as (partition by source, round)
),

sources as (
    select
        source,
        width,
        bool_or(is_disputed) as is_mixed
    from (
        select
            *,
            median(size) over (partition by source) as width
        from sized
    ) as compared
    group by source, width
    having is_mixed or width between 2 and 16 and count(*) filter (size = width) >= 0.8 * count(*)
)

select
    source,
    sampled_at,
    case when is_mixed then {{ mixed_position() }} when size = width then position end::integer
        as position
from sized
inner join sources using (source)
