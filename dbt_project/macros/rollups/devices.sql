{# Which device each series of a day is of. These queries read `sample_rows`: one table's samples
   of one day and the minutes before it, with the identifying columns of every table. #}

{% macro identity_columns() -%}
    cluster, node, producer, gpu_uuid, gpu_index, gpu_minor, gpu_bus_id, gpu_serial, gpu_position,
    gpu_model, mig_instance, mig_profile, job_id, core, device, kind
{%- endmacro %}

{# Samples without a cluster cannot choose between two that have a node of their name. #}
{% macro is_on_held_node(samples) -%}
    {{ samples }}.host = holdings.host
    and (
        coalesce(holdings.cluster in ({{ samples }}.cluster, 'default'), not holdings.has_namesake)
        or list_contains(holdings.former_clusters, {{ samples }}.cluster)
    )
{%- endmacro %}

{# The settings on which one table's rollups depend, as one row. #}
{% macro rollup_site() %}
{% set is_network = "getvariable('sample_table') = 'nic_samples'" %}
select
    (select list_sort(list({{ full_host('host') }})) from {{ source('settings', 'hosts') }})
        as named_hosts,
    if({{ is_network }}, 0.001 / pause_clock_ghz, null) as pause_cycle_us,
    if({{ is_network }}, 0.001 * infiniband_tick_ns, null) as wait_tick_us
from {{ source('settings', 'lake') }}
{% endmacro %}

{# One row per series. A card that two producers know by different numbers is one device. #}
{% macro rollup_series() %}
with grouped as (
    select
        hash({{ identity_columns() }}) as series_hash,
        {% for name in identity_columns().split(',') %}
            first({{ name }}) as {{ name }},
        {% endfor %}
        {{ full_host('first(node)') }} as full_name,
        if(
            list_contains((select named_hosts from site), full_name),
            full_name, {{ short_host('first(node)') }}
        ) as host,
        count(*) as row_count,
        min(epoch_us(sampled_at)) as first_us,
        max(epoch_us(sampled_at)) as last_us
    from sample_rows
    group by series_hash
),

-- Producers may know one node by different names. Its own is preferred.
aliases as (
    select
        hosts.cluster,
        hosts.host,
        first(hosts.host) over (
            partition by holdings.cluster, holdings.node_name
            order by hosts.host <> {{ short_host('holdings.node_name') }}, hosts.host
        ) as common_host
    from (select distinct cluster, host from grouped) as hosts
    inner join (
        select
            cluster, node_name, host, has_namesake,
            flatten(list(distinct former_clusters)) as former_clusters
        from holdings
        group by cluster, node_name, host, has_namesake
    ) as holdings
        on {{ is_on_held_node('hosts') }}
    qualify count(*) over (partition by hosts.cluster, hosts.host) = 1
),

renamed as (
    select grouped.* replace (coalesce(aliases.common_host, grouped.host) as host)
    from grouped
    left join aliases
        on grouped.host = aliases.host and grouped.cluster is not distinct from aliases.cluster
),

placed as (
    select
        * replace (
            -- Some exporters leave out the prefix.
            regexp_replace(lower(gpu_uuid), '^([0-9a-f]{8}-[0-9a-f-]{27})$', 'gpu-\1') as gpu_uuid,
            coalesce(cluster, case
                when min(cluster) over same_host = max(cluster) over same_host
                    then max(cluster) over same_host
            end) as cluster
        )
    from renamed
    window same_host as (partition by host)
),

identified as (
    select
        placed.* exclude ({{ gpu_identifiers() | join(', ') }}),
        linked.* exclude (series_hash)
    from (select *, {{ is_unidentified() }} as is_unidentified from placed) as placed
    left join ({{ linked_gpus() }}) as linked on placed.series_hash = linked.series_hash
),

named as (
    select
        * exclude (node, full_name, device, kind, gpu_name),
        case getvariable('sample_table')
            when 'gpu_samples' then 'gpu'
            when 'job_samples' then 'job'
            else if(core is null, 'node', 'core')
        end as scope,
        case scope
            when 'gpu' then case
                when gpu_position = {{ mixed_position() }} then {{ mixed_name() }}
                when gpu_position is not null
                    then coalesce(gpu_name || '.', 'position') || gpu_position
                else coalesce(gpu_name, 'gpu') || coalesce('/mig' || mig_instance, '')
            end
            when 'core' then 'cpu' || core
            when 'job' then 'job' || job_id
            else coalesce(device, 'node')
        end as device_name,
        case getvariable('sample_table')
            when 'storage_samples' then coalesce(kind || '_', '') || 'storage_'
            when 'nic_samples' then coalesce(kind, 'network') || '_'
            when 'job_samples' then 'job_'
            else if(scope = 'node', 'node_', '')
        end as metric_prefix
    from identified
)

select
    *,
    dense_rank() over (order by cluster, host, metric_prefix, device_name)::integer as device_id,
    dense_rank() over (order by producer)::integer as producer_id
from named
{% endmacro %}

{# A day's `stored_series`, with the columns that older rollups lack. #}
{% macro rollup_kept_series() %}
select * from stored_series
union all by name
select null::varchar as gpu_bus_id, null::varchar as gpu_serial, null::bigint as row_count
where false
{% endmacro %}

{# One row per device. #}
{% macro rollup_devices() %}
with described as (
    select
        device_id,
        cluster,
        host,
        scope,
        device_name,
        metric_prefix,
        {% for fact in ['gpu_uuid', 'gpu_index', 'gpu_minor', 'gpu_model', 'mig_profile', 'core'] %}
            max({{ fact }}) as {{ fact }},
        {% endfor %}
        bool_or(mig_instance is not null) as is_mig,
        bit_or({{ identifier_kinds() }}) as kinds,
        (max(last_us) - min(first_us)) / sum(row_count) > 300e6 as is_sparse,
        list(struct_pack(job_id, first_us, last_us)) filter (job_id is not null) as labels
    from series
    group by all
)

select
    described.* exclude (kinds, is_sparse),
    twins.twin_bit,
    twins.better_bits,
    coalesce(twins.better_bits > 0, false) as is_lesser_twin
from described
left join ({{ twin_sets() }}) as twins
    on
        described.host = twins.host and described.cluster is not distinct from twins.cluster
        and described.is_mig = twins.is_mig and described.kinds = twins.kinds
{% endmacro %}
