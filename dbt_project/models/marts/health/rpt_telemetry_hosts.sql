with dated as (
    select
        *,
        {{ is_credible('first_us // 1000000') }} as is_credible
    from {{ source('rollups', 'hosts') }}
),

days as (
    select * exclude (is_credible) from dated
    where is_credible
    union all by name
    select
        sample_table,
        cluster,
        host,
        sample_count as distrusted_count,
        'wrong_date' as reason
    from dated
    where not is_credible
    union all by name
    select
        'gpu_samples' as sample_table,
        cluster,
        host,
        sample_count as distrusted_count,
        reason
    from {{ source('rollups', 'warnings') }}
    where {{ is_credible('first_us // 1000000') }}
)

select
    matched.cluster,
    days.host,
    replace(days.sample_table, '_samples', '') as sample_kind,
    max(matched.node_name) as node_name,
    max(matched.node_name) is not null as is_matched,
    coalesce(max(days.device_count), 0) as device_count,
    make_timestamptz(min(days.first_us)) as first_sampled_at,
    make_timestamptz(max(days.last_us)) as last_sampled_at,
    {% for kind in ['sample', 'attributed', 'ambiguous', 'distrusted'] %}
        coalesce(sum(days.{{ kind }}_count), 0)::bigint as {{ kind }}_count,
    {% endfor %}
    string_agg(distinct days.reason, ',' order by days.reason) as distrust_reasons
from days
inner join {{ ref('int_hosts_matched') }} as matched
    on days.host = matched.host and days.cluster is not distinct from matched.sampled_cluster
group by matched.cluster, days.host, days.sample_table
order by cluster, host, sample_kind
