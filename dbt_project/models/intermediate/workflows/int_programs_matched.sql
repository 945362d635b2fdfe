-- One row per program in which the catalogue sees something, with its best match.
{% set package = "lower(regexp_extract(text, '/(?:site|dist)-packages/([^/.]+)', 1))" %}
{# A module's name is its first part, or under a heading (chem/vasp/6) its last but one. #}
{% set modules %}
    regexp_extract_all(lower(text), '(?:^|:)([^/:]+)', 1)
    || regexp_extract_all(lower(text), '/([^/:]+)/[^/:]+(?::|$)', 1)
{% endset %}

with programs as (
    select * from {{ ref('int_programs_found') }}
),

libraries as (
    select distinct
        library_set,
        path
    from {{ ref('stg_xalt__libraries') }}
),

library_sets as (
    select
        program_key,
        unnest([programs.library_set, links.library_set]) as library_set
    from programs
    -- What was linked in statically shows only in the record of the link.
    left join {{ ref('stg_xalt__links') }} as links using (build_uuid)
    where programs.source = 'xalt'
),

-- Each text is then matched once, however many programs have it.
texts as (
    {% for origin, text, condition in [
        ('executable', 'executable', 'true'),
        ('script', 'script', 'true'),
        ('container', 'container_image', 'true'),
        ('own_module', 'own_module', 'true'),
        ('modules', 'modules', 'true'),
        ('name', 'found_in', "source = 'job_name'"),
        ('name', base_name('executable'), "source in ('step', 'submit_line')"),
    ] %}
        select
            program_key,
            '{{ origin }}' as origin,
            {{ text }} as text,
            null as path
        from programs
        where text is not null and {{ condition }}
        union all
    {% endfor %}
    select
        program_key,
        'library' as origin,
        path as text,
        path
    from library_sets
    inner join libraries using (library_set)
    union all
    select
        program_key,
        details.kind as origin,
        details.text,
        details.path
    from programs
    inner join {{ ref('int_xalt_details') }} as details using (run_uuid)
    where details.kind in ('package', 'library')
),

-- A sign is written kind/name. Folders are left out: anyone can call one amber.
signs as (
    select
        origin,
        text,
        lower({{ base_name('text') }}) as name,
        -- After -m, an interpreter's script is a module.
        origin = 'script' and not regexp_matches(name, '\.(py|r|jl|pl|jar)$')
        and not contains(text, '/') as is_module,
        unnest(case
            when is_module then ['executable/' || name, 'package/' || split_part(name, '.', 1)]
            when origin in ('executable', 'script') then ['executable/' || name]
            when origin = 'package' then ['package/' || split_part(name, '.', 1)]
            when origin = 'library' then ['library/' || name, 'package/' || {{ package }}]
            when origin = 'container' then {{ prefixed('container/', words_of('name')) }}
            when origin = 'name' then {{ prefixed('word/', words_of('name')) }}
            else {{ prefixed('module/', modules) }}
        end) as sign
    from (select distinct on (origin, text) * from texts) as distinct_texts
),

patterns as (
    select
        * exclude (signs),
        unnest(signs) as pattern,
        list_position(['application', 'framework', 'toolkit', 'session', 'general'], role) as tier
    from {{ source('settings', 'applications') }}
),

-- A pattern is tried only on the names that begin as it does.
matched_signs as (
    select
        sign,
        patterns.*
    from (
        select
            sign,
            unnest([left(sign, strpos(sign, '/') + 1), left(sign, strpos(sign, '/'))]) as beginning
        from (select distinct sign from signs) as distinct_signs
    ) as beginnings
    inner join patterns
        on beginnings.beginning = regexp_extract(patterns.pattern, '^\w+/[^*?\[]?')
    where beginnings.sign glob patterns.pattern  -- noqa
),

-- A name or a list of loaded modules that points to two kinds of work points to neither.
matched_texts as (
    select * from signs
    inner join matched_signs using (sign)
    -- lmp_* stands for builds of a program, not for someone's lmp_forecast.py.
    where is_sites or not (pattern like '%*' and regexp_matches(name, '\.(py|r|jl|pl)$'))
    qualify
        origin not in ('name', 'modules', 'container')
        or count(distinct category) filter (tier <= 3) over (partition by origin, text) <= 1
),

matches as (
    select
        *,
        bool_or(role = 'language' and is_python) over (partition by program_key) as runs_python,
        bool_or(role = 'language') over (partition by program_key) as is_interpreter,
        case origin
            when 'container' then 2 when 'own_module' then 2
            when 'modules' then 3 when 'name' then 3
            else 1
        end as remoteness
    from texts
    inner join matched_texts using (origin, text)
),

best_matches as (
    select * from matches
    where
        case
            -- A compiled program may borrow libgomp from PyTorch's folder.
            when origin = 'library' then runs_python or sign like 'library/%'
            when origin <> 'modules' then true
            -- People load modules that they never use. Imports and libraries show those they do.
            when not runs_python and (is_python or role = 'framework') then false
            when is_interpreter
                then program_key not in (
                    select program_key from texts
                    where origin = 'package'
                )
            else
                role = 'application' and program_key not in (
                    select program_key from programs
                    where regexp_matches(executable, '^(/usr)?/(s?bin|lib[^/]*)/')
                )
        end
    qualify row_number() over (
        partition by program_key
        order by
            role = 'language', remoteness, role <> 'utility', tier, not is_sites,
            origin not in ('executable', 'script'),
            -- A language model outweighs a field's library, and that outweighs scikit-learn.
            (tier = 1) <> (is_ai is true), category = 'unknown',
            application, origin = 'library', text, sign, path
    ) = 1
),

-- XALT sends a run's packages at its end, so a script killed at the time limit shows none.
-- Those are the longest jobs. They take after the same user's finished runs of the same script.
precedents as (
    select
        best_matches.* replace ('other_runs' as origin, 2 as remoteness),
        programs.executable,
        programs.script,
        programs.script_user
    from best_matches
    inner join programs using (program_key)
    where best_matches.origin in ('package', 'library') and not programs.is_unended_script
    window same_script as (partition by programs.executable, programs.script, programs.script_user)
    qualify
        count(distinct best_matches.category) over same_script = 1
        and best_matches.program_key = arg_min(
            best_matches.program_key,
            (best_matches.application, best_matches.sign, best_matches.path)
        ) over same_script
),

borrowed as (
    select
        precedents.* exclude (program_key, executable, script, script_user),
        programs.program_key
    from programs
    inner join best_matches using (program_key)
    inner join precedents using (executable, script, script_user)
    where
        programs.is_unended_script
        and (best_matches.role = 'language' or best_matches.remoteness = 3)
)

select * from best_matches
anti join borrowed using (program_key)
union all by name
select * from borrowed
