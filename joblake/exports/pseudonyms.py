"""Replaces people's names by keyed hashes, and leaves out what users wrote.

A column of text is exported only if it is listed here, so a new one is left out until someone has
thought about it.
"""

import hashlib

import duckdb

from joblake.config.catalogue import load_catalogue
from joblake.config.workflows import CATALOGUE_NAME
from joblake.errors import JoblakeError
from joblake.lake.layout import Lake

# Many sites give each user a group of their own. An allocation's key is a hash that can be guessed.
_ALWAYS = "user_name pi members group_name allocation_key".split()
# Staff choose these, but sometimes after a person.
_IF_PERSONAL = """
    account parent_account example_account project qos default_qos partition_name reservation part
    scenario configured_name trace workload pool job_group
""".split()
# Outside the catalogue, an application has the name of a user's script.
_IF_NOT_CATALOGUED = ("application", "applications")
_KEPT = """
    action attribution bottleneck bound_by busiest_pipe card_group card_id class classification
    cluster confidence configured_figures congestion_finding congestion_origin cpu_long_attribution
    cpu_short_attribution cpu_source device_name energy_source evidence example_job_id features
    field_of_science finding first_job_key gpu_long_attribution gpu_model gpu_short_attribution
    gpu_type gpu_types gpu_uuid gres group_tres group_tres_minutes hint host host_name indicator
    inference install_confidence install_source install_type job_id job_key likely_cause link_source
    matched_by max_jobs max_tres max_tres_minutes max_wall measured_figures memory_source metric
    name_keys nic_kind node_list node_name origin other_source outlook outlying_figures peak_source
    pipe python_confidence python_source record_kind resource roofline run_key run_uuid sample_kind
    serial_number severity share source split state state_reason status step_id switch_kind
    switch_name syshost tag tensor_precision tensor_precision_source throughput_source
    unconfirmed_figures unmeasured_reason upper_switches utilization_source workflow_category
    data_warnings inferences xalt_job_id dim_inferences.title
    backfill baseline_backfill baseline_policy dimension drop_reason kind layout mix_proportion
    ml_policy outcome policy predictor timezone unit utilization_unit
""".split()
_SHORTEST_KEY = 16
_BLOCK_BYTES = 64


class Pseudonyms:
    """A pseudonym is `anon-` and the first 16 hex digits of the name's HMAC-SHA256."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, lake: Lake, key: str) -> None:
        if len(key) < _SHORTEST_KEY:
            raise JoblakeError(
                f"the key of the pseudonyms has under {_SHORTEST_KEY} characters, so they could be "
                "guessed. Make one with: openssl rand -hex 32"
            )
        raw = key.encode(errors="surrogateescape")
        block = (hashlib.sha256(raw).digest() if len(raw) > _BLOCK_BYTES else raw).ljust(64, b"\0")
        for name, pad in (("inner_key", 0x36), ("outer_key", 0x5C)):
            connection.execute(f"set variable {name} = ?", [bytes(byte ^ pad for byte in block)])
        catalogue = load_catalogue(lake.config.workflows.site_file(CATALOGUE_NAME))
        connection.execute("set variable catalogued = ?", [[*catalogue.applications, "unknown"]])
        connection.execute("""
            create temporary macro pseudonym(name) as 'anon-' || left(sha256(
                getvariable('outer_key') || unhex(sha256(getvariable('inner_key') || encode(name)))
            ), 16);
            create temporary macro unless_catalogued(name) as
                if(list_contains(getvariable('catalogued'), name), name, pseudonym(name));
        """)
        _find_personal_names(connection)

    def value_of(self, table: str, column: str, kind: str) -> str | None:
        """SQL for the column's exported value, or None to leave it out."""
        value = f'mart."{column}"'
        if column == "user_id":
            return None
        # The keys of maps are nodes and devices.
        if not kind.startswith("VARCHAR") or {column, f"{table}.{column}"} & set(_KEPT):
            return value
        if column in _IF_PERSONAL:
            hidden = f"if({value} in (from personal_names), pseudonym({value}), {value})"
            if column != "part":
                return hidden
            return f"if(mart.split = 'application', unless_catalogued({value}), {hidden})"
        if column not in (*_ALWAYS, *_IF_NOT_CATALOGUED):
            return None
        macro = "pseudonym" if column in _ALWAYS else "unless_catalogued"
        is_list = kind.endswith("]")
        return (
            f"list_transform({value}, lambda one: {macro}(one))" if is_list else f"{macro}({value})"
        )


def _find_personal_names(connection: duckdb.DuckDBPyConnection) -> None:
    """Those that are a login, or have one among their words: `ann`, `ann_lab`, `pi-ann.lee`.

    So is a project that goes by the title that its PI wrote, as it can in ColdFront.
    """

    def values_of(columns: list[str]) -> str:
        found = connection.execute(
            "select table_name, column_name, data_type from duckdb_columns() "
            "where database_name = 'marts' and list_contains(?, column_name)",
            [columns],
        ).fetchall()
        return " union ".join(
            f"select {'unnest' if kind.endswith(']') else ''}({column}) as name from {table}"
            for table, column, kind in found
        )

    connection.execute(f"""
        create temporary table personal_names as
        with logins as (
            select distinct regexp_replace(lower(name), '[^\\pL\\pN]+', ' ', 'g') as words
            from ({values_of(["user_name", "pi", "members"])})
        ),
        names as (
            select name, regexp_extract_all(lower(name), '[\\pL\\pN]+') as words
            from ({values_of(_IF_PERSONAL)})
        ),
        -- Every run of neighbouring words, since a login can have several.
        runs as (
            select name, array_to_string(words[start:stop], ' ') as words
            from (
                select *, unnest(generate_series(start, len(words))) as stop
                from (select *, unnest(generate_series(1, len(words))) as start from names)
            )
        )
        select distinct name from runs where words in (select trim(words) from logins)
        union select project from dim_allocations
        where title in (project, regexp_replace(project, ' \\(#\\d+\\)$', ''))
            and project <> account
    """)
