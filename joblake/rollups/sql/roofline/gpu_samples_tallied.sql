-- One row per reading of a GPU, with its tallies for the roofline. A sample is memory-bound if its
-- intensity is below the balance point. The peaks cancel out of that, which leaves the pipe's
-- activity against the memory's.
select
    *,
    {{ one_if_known('given_load') }} as tally_samples,
    given_one as tally_active,
    {{ one_if_known('given_clock') }} * given_one as tally_clocked,
    {% for pipe in pipes() + ['busiest'] %}
        {{ one_if_known('given_' ~ pipe) }} as tally_{{ pipe }}_samples,
        given_{{ pipe }} as tally_{{ pipe }},
        (given_{{ pipe }} < given_dram)::integer as tally_{{ pipe }}_memory_bound,
        {{ one_if_known('given_' ~ pipe ~ ' + given_dram') }} as tally_{{ pipe }}_compared,
    {% endfor %}
    {% for pipe in pipes() %}
        given_{{ pipe }} * given_clock // 1000000 as tally_{{ pipe }}_by_clock,
        if(given_clock is null, given_{{ pipe }}, null) as tally_{{ pipe }}_unclocked,
    {% endfor %}
    {% for part in tensor_parts() %}
        given_{{ part }} as tally_{{ part }},
    {% endfor %}
    {% for name in ['sm', 'dram'] %}
        {{ one_if_known('given_' ~ name) }} as tally_{{ name }}_samples,
        given_{{ name }} as tally_{{ name }},
    {% endfor %}
    (1e6::double * given_fp64 / nullif(given_dram, 0))::bigint as tally_intensity,
    {{ one_if_known('tally_intensity') }} as tally_intensity_samples,
    greatest(given_busiest, given_dram) as tally_roof,
    {{ one_if_known('tally_roof') }} as tally_roof_samples
from ({{ active_samples() }}) as active
