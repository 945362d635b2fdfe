{# Which GPU a series is of. Producers identify GPUs in different ways, and some not at all. #}

{% macro gpu_identifiers() -%}
    {{ return(['gpu_uuid', 'gpu_bus_id', 'gpu_serial', 'gpu_index', 'gpu_minor']) }}
{%- endmacro %}

{# A serial is a board's, and a board can have several GPUs. #}
{% macro is_unidentified() -%}
    (
        coalesce(gpu_uuid, gpu_bus_id, mig_instance) is null
        and coalesce(gpu_index, gpu_minor) is null
    )
{%- endmacro %}

{# Whether the rows with this key have no two values in any of the columns. #}
{% macro agree_on(columns, key) -%}
    {% set same = 'over (partition by cluster, host, ' ~ key ~ ')' %}
    (
        {{ key }} is not null
        {% for column in columns if column != key %}
            and coalesce(min({{ column }}) {{ same }} = max({{ column }}) {{ same }}, true)
        {% endfor %}
    )
{%- endmacro %}

{# One row per series of `placed` with an identifier, which gets the others from the series, and the
   node collector's records, that share one with it. Three rounds cross any chain of five. #}
{% macro linked_gpus() %}
{% set identifiers = gpu_identifiers() %}
with stated as (
    select series_hash, cluster, host, {{ identifiers | join(', ') }}
    from placed
    where concat({{ identifiers | join(', ') }}) <> ''
    union all by name
    select distinct
        cluster, host, card.gpu_uuid, card.nvml_index as gpu_index, card.minor_number as gpu_minor
    from (
        select hosts.*, unnest(holdings.cards) as card
        from (select distinct cluster, host from placed) as hosts
        inner join holdings on {{ is_on_held_node('hosts') }}
        where getvariable('sample_table') = 'gpu_samples'
    ) as recorded
),

round_0 as (
    select * replace (if({{ agree_on(identifiers, 'gpu_serial') }}, gpu_serial, null) as gpu_serial)
    from stated
)

{% for round in range(3) %}
    , round_{{ round + 1 }} as (
        select
            series_hash,
            cluster,
            host,
            {% for column in identifiers %}
                coalesce(
                    {{ column }}
                    {% for key in identifiers if key != column %}
                        , case when {{ agree_on(['gpu_uuid', 'gpu_bus_id', column] | unique, key) }}
                            then max({{ column }}) over (partition by cluster, host, {{ key }})
                        end
                    {% endfor %}
                ) as {{ column }},
            {% endfor %}
        from round_{{ round }}
    )
{% endfor %}

select
    series_hash,
    {{ identifiers | join(', ') }},
    coalesce(
        -- In containers, and across a reboot, one index can be several GPUs, and one GPU have several.
        case
            when
                coalesce(gpu_uuid, gpu_bus_id) is null
                or {{ agree_on(['gpu_uuid', 'gpu_bus_id'], 'gpu_index') }} and (
                    {{ agree_on(['gpu_index'], 'gpu_uuid') }}
                    or gpu_uuid is null and {{ agree_on(['gpu_index'], 'gpu_bus_id') }}
                )
                then 'gpu' || gpu_index
        end,
        gpu_uuid, 'pci' || gpu_bus_id, 'minor' || gpu_minor, 'serial' || gpu_serial
    ) as gpu_name
from round_3
{% endmacro %}

{# Any row means that `rounds` may have one. #}
{% macro rollup_unidentified() %}
select 1 from series where scope = 'gpu' and is_unidentified limit 1
{% endmacro %}

{% macro source_of_unidentified() -%}
    hash(cluster, node, producer, gpu_serial)
{%- endmacro %}

{# The position of rows that disagree at one instant, which nothing can tell apart. #}
{% macro mixed_position() -%}
    -1
{%- endmacro %}

{% macro mixed_name() -%}
    'mixed'
{%- endmacro %}

{# One row per instant of a source that gives several GPUs and identifies none. nvidia-smi asks a
   node's GPUs in turn, within milliseconds, and then pauses. A row of an incomplete round could be
   of any of them, and has no position. #}
{% macro rollup_rounds() %}
{% set metric = each_with_a_unit() %}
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
        epoch_us(sampled_at) - lag(epoch_us(sampled_at)) over (partition by source order by sampled_at)
            as gap_us
    from instants
),

numbered as (
    select
        *,
        count(*) filter (gap_us >= pause_us) over (partition by source order by sampled_at) as round
    from spaced
    inner join (
        select source, least(quantile_disc(gap_us, 0.97) // 2, 1000000) as pause_us
        from spaced
        group by source
    ) as pauses using (source)
),

sized as (
    select
        *,
        row_number() over (same_round order by sampled_at) - 1 as position,
        -- One GPU's metrics may come one after another too.
        if(count(distinct metrics) over same_round < count(*) over same_round, count(*) over same_round, 1)
            as size
    from numbered
    window same_round as (partition by source, round)
),

sources as (
    select source, width, bool_or(is_disputed) as is_mixed
    from (select *, median(size) over (partition by source) as width from sized) as compared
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
{% endmacro %}

{% macro rollup_positioned() %}
select stored_rows.* replace (rounds.position as gpu_position)
from stored_rows
left join rounds
    on
        if({{ is_unidentified() }}, {{ source_of_unidentified() }}, null) = rounds.source
        and stored_rows.sampled_at = rounds.sampled_at
where rounds.source is null or rounds.position is not null
{% endmacro %}

{# Which kinds of identifier a series has, as bits. #}
{% macro identifier_kinds() -%}
    (
        {% for column in gpu_identifiers() %}
            if({{ column }} is null, 0, {{ 2 ** loop.index0 }}) {{ '+' if not loop.last }}
        {% endfor %}
    )
{%- endmacro %}

{# One row per host and set of identifier kinds in `described`. GPUs with no kind in common may be
   the same ones, and are called twins. `better_bits` has the `twin_bit` of each preferred set. #}
{% macro twin_sets() %}
with sets as (
    select
        cluster, host, is_mig, kinds,
        1::bigint << (row_number() over (
            partition by cluster, host, is_mig
            order by
                count(*) desc, bool_or(labels is not null) desc, bool_or(is_sparse),
                count(gpu_index) desc, count(gpu_uuid) desc, kinds desc
        ) - 1) as twin_bit
    from described
    where scope = 'gpu'
    group by cluster, host, is_mig, kinds
)

select
    own.*,
    coalesce(bit_or(other.twin_bit) filter (other.twin_bit < own.twin_bit), 0) as better_bits
from sets as own
inner join sets as other
    on
        own.host = other.host and own.cluster is not distinct from other.cluster
        and own.is_mig = other.is_mig and own.kinds <> other.kinds and own.kinds & other.kinds = 0
group by all
{% endmacro %}

{# Any row means that `counted_once` may differ from `chosen`. #}
{% macro rollup_twins() %}
select 1 from devices where twin_bit is not null limit 1
{% endmacro %}

{# In each five minutes, a host's metric comes from the best of its twins that has it. #}
{% macro rollup_counted_once() %}
{% set metric = 'columns(chosen.* exclude (' ~ reading_keys() ~ '))' %}
select
    chosen.device_id, producer_id, sampled_us, since_us, is_reset,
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
where device_id in (select device_id from devices where twin_bit is null)
{% endmacro %}
