-- One row per program, with what its best match in the catalogue makes of it.
-- Of submit lines and job names, only those with a match are kept.
with programs as (
    select * from {{ ref('int_programs_found') }}
),

classified as (
    select
        programs.program_key,
        programs.source,
        programs.found_in,
        programs.executable,
        programs.script,
        coalesce(
            hit.role not in ('language', 'utility') and hit.category <> 'unknown', false
        ) as is_known,
        coalesce(hit.role = 'utility', false) as is_utility,
        coalesce(hit.role = 'language', false) and programs.script is null as is_bare_interpreter,
        case
            when is_known then hit.application
            else coalesce(
                {{ base_name('programs.script') }},
                if(is_bare_interpreter, hit.application, {{ base_name('programs.executable') }})
            )
        end as application,
        if(is_known, hit.category, 'unknown') as workflow_category,
        if(is_known, hit.is_ai, null) as is_ai,
        case
            when not is_known then null
            when programs.source = 'xalt' then regexp_replace(hit.origin, '.*module.*', 'module')
            when programs.source = 'step'
                then if(programs.found_in = programs.executable, 'step_name', 'submit_line')
            else programs.source
        end as evidence,
        if(is_known, split_part(hit.sign, '/', 2), null) as matched_name,
        hit.origin = 'name' as is_word,
        case
            when not is_known then null
            when programs.source = 'step' and hit.remoteness = 1 then 'medium'
            when programs.source <> 'xalt' or hit.remoteness = 3 then 'low'
            when hit.remoteness = 2 or hit.role = 'general' or hit.origin = 'library' then 'medium'
            else 'high'
        end as confidence,
        -- Which of a job's programs speaks for it, the lowest first.
        case
            when not is_known
                then 10 + list_position(['xalt', 'step', 'submit_line'], programs.source)
            when hit.role = 'session' then if(programs.source = 'xalt', 5, 9)
            when hit.role = 'general' then 6
            when programs.source = 'xalt' then [1, 3, 4][hit.remoteness]
            when programs.source = 'step' and hit.remoteness < 3 then 1 + hit.remoteness
            else if(hit.remoteness < 3, 7, 8)
        end as precedence,
        case
            when hit.runs_python then true
            when programs.source = 'xalt' or hit.is_interpreter then false
            when programs.executable like '%.py' or (is_known and hit.is_python) then true
            when is_known and hit.origin = 'executable' and hit.role <> 'session' then false
        end as is_python,
        -- A path inside a container is the image's, and the user's own PyTorch under the system's
        -- Python is the user's.
        case
            when programs.is_in_container or programs.container_image is not null
                then [programs.container_image]
            when is_known and hit.is_interpreter and hit.origin = 'script'
                then [programs.script, programs.executable]
            when is_known and hit.is_interpreter then [hit.path, programs.executable]
            else [programs.executable]
        end as paths
    from programs
    left join {{ ref('int_programs_matched') }} as hit using (program_key)
    where programs.source in ('xalt', 'step') or hit.role is not null
),

each_path as (
    select
        program_key,
        unnest(paths) as path,
        generate_subscripts(paths, 1) as position
    from classified
),

known_paths as (
    select * from (select distinct path from each_path) as paths
    inner join {{ source('settings', 'install_paths') }} as folders
        on starts_with(paths.path, split_part(folders.folder, '*', 1))
    where regexp_matches(paths.path, folders.folder_regex)
),

-- The first path that lies in a configured folder decides, by the longest such folder.
places as (
    select * from each_path
    inner join known_paths using (path)
    qualify row_number() over (partition by program_key order by position, -len(folder), folder) = 1
)

select
    classified.* exclude (paths),
    places.install_type,
    places.path as install_path
from classified
left join places using (program_key)
