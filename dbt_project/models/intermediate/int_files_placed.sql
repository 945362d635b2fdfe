-- One row per file: when it was observed, how it was read, and the cluster of rows that name none.
with recursive jobs as (
    select * from {{ ref('stg_slurm__jobs') }}
),

steps as (
    select * from {{ ref('stg_slurm__steps') }}
),

-- Eligible is left out: a job submitted with --begin has it in the future.
instants as (
    {% for rows, submitted_at in [('jobs', 'submitted_at'), ('steps', 'started_at')] %}
        select
            file_id,
            max(greatest({{ submitted_at }}, started_at, ended_at, seen_running_at)) as latest_at,
            max(record_number) as last_record_number
        from {{ rows }}
        group by file_id
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
),

implied as (
    select
        file_id,
        max(latest_at) as observed_at,
        max(last_record_number) as last_record_number
    from instants
    group by file_id
),

readings as (
    select
        jobs.file_id,
        min(coalesce(jobs.cluster, 'default')) as first_cluster,
        max(coalesce(jobs.cluster, 'default')) as last_cluster,
        not bool_and({{ names_its_cluster('jobs', 'files') }}) as has_given_cluster,
        max(if({{ has_absolute_times('jobs', 'files') }}, '', files.given_timezone)) as local_timezone
    from jobs
    inner join {{ source('raw', 'files') }} as files on jobs.file_id = files.file_id
    group by jobs.file_id
),

ids as not materialized (
    select
        file_id,
        cluster,
        user_name,
        coalesce(started_at, submitted_at) as seen_at,
        unnest([job_id, job_id_raw::varchar]) as job_id
    from jobs
),

-- A dump without a Cluster field belongs to the cluster whose jobs it repeats.
votes as (
    select
        unnamed.file_id,
        named.cluster,
        count(*) as vote_count
    from ids as unnamed
    inner join ids as named on unnamed.job_id = named.job_id and unnamed.seen_at = named.seen_at
    where
        unnamed.cluster is null
        and named.cluster is not null
        and coalesce(unnamed.user_name = named.user_name, true)
    group by all
),

overlaps_found as (
    select distinct
        one.file_id,
        other.file_id as other_file_id
    from ids as one
    inner join ids as other on one.job_id = other.job_id and one.seen_at = other.seen_at
    where one.cluster is null and other.cluster is null and one.file_id <> other.file_id
),

-- So does a dump that repeats that dump's jobs, and so on down a chain of daily dumps.
reached as (
    select
        file_id,
        cluster,
        vote_count
    from votes
    union
    select
        overlaps_found.other_file_id as file_id,
        reached.cluster,
        0 as vote_count
    from reached
    inner join overlaps_found on reached.file_id = overlaps_found.file_id
),

elected as (
    select
        file_id,
        arg_max(cluster, (vote_count, cluster)) as cluster
    from reached
    group by file_id
)

select
    files.* exclude (observed_at),
    readings.* exclude (file_id),
    files.observed_at as stated_observed_at,
    coalesce(files.observed_at, implied.observed_at) as observed_at,
    if(files.format = 'sacct' and not files.is_pulled, implied.last_record_number, null)
        as last_record_number,
    coalesce(elected.cluster, 'default') as fallback_cluster
from {{ source('raw', 'files') }} as files
left join implied on files.file_id = implied.file_id
left join readings on files.file_id = readings.file_id
left join elected on files.file_id = elected.file_id
