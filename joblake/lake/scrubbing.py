"""Takes erased people's names out of rows and files. It never adds or removes a row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from joblake.lake.erasures import Erasures, is_alias
from joblake.lake.parquet import tables_in, write_tables
from joblake_collectors.tables import RAW_TABLES

# Every column of text in a raw table is in one of these three, which a test checks.
LOGIN_COLUMNS = frozenset(("user_name", "pi", "members"))
FREE_TEXT_COLUMNS = frozenset(
    """account parent_account group_name qos default_qos reservation wckey reason job_name step_name
    work_dir submit_line user_comment admin_comment project title description executable script
    container_image own_module modules link_program package_name path""".split()
)
# These name machines, formats and keys, whatever a person may be called.
IMPERSONAL_COLUMNS = frozenset(
    """cluster job_id state node_list partition_name allocated_tres gpu_types requested_tres
    requested_memory_scope node_constraints admin_comment_kind step_id origin node gpu_model card
    hook uuid serial model matched_by unmeasured_reason host_name architecture features partitions
    share group_tres group_tres_minutes max_tres max_tres_minutes max_jobs max_wall gres tres
    syshost run_uuid executable_hash library_set build_uuid language version switch_name switch_kind
    device_name xname server external_id resource field_of_science status standing trace layout
    unit timezone kind outcome last_figure""".split()
)

_ADDRESS = re.compile(r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")
_CANCELLER = re.compile(r" by (\d+)$")
_LOGGED_TEXTS = frozenset((*FREE_TEXT_COLUMNS, "message", "fix", "topics", "sent_to"))


def may_name_people(table_name: str) -> bool:
    names = RAW_TABLES[table_name].names if table_name in RAW_TABLES else ()
    return not (LOGIN_COLUMNS | FREE_TEXT_COLUMNS).isdisjoint(names)


def scrubbed(table: pa.Table, erasures: Erasures) -> pa.Table:
    def logins(value: str) -> str:
        return erasures.alias_of(value) or (
            erasures.text(value)
            if re.search(r"[^,] ", value)
            else ",".join(map(erasures.identity, value.split(",")))
        )

    for name in table.column_names:
        if name in LOGIN_COLUMNS:
            table = _changed(table, name, logins, _distinct(table[name]))
        elif name in FREE_TEXT_COLUMNS:
            table = _changed(table, name, erasures.text, _suspects(table[name], erasures))
    if "user_id" in table.column_names:
        table = _without_own_details(table, erasures)
    if {"state", "cluster"} <= set(table.column_names):
        table = _without_cancellers(table, erasures)
    return table


def changed_counts(before: pa.Table, after: pa.Table) -> dict[str, int]:
    """How many values differ, by column."""
    return {
        name: len(before)
        - pc.sum(pc.equal(before[name], after[name]), min_count=0).as_py()
        - before[name].null_count
        for name in before.column_names
        if not before[name].equals(after[name])
    }


def _distinct(column: pa.ChunkedArray) -> list[str]:
    return list(pc.unique(column).drop_null().to_pylist())


def _suspects(column: pa.ChunkedArray, erasures: Erasures) -> Iterator[str]:
    """The values that hold a name's first word. Each distinct word is hashed only once."""
    values = pc.unique(column).drop_null()
    words = pc.unique(pc.list_flatten(pc.split_pattern_regex(values, r"[^\pL\pN]+")))
    for word in filter(erasures.begins_a_name, words.to_pylist()):
        yield from values.filter(pc.match_substring(values, word)).to_pylist()


def _changed(
    table: pa.Table,
    name: str,
    change: Callable[[str], str],
    values: Iterable[str],
    where: pa.ChunkedArray | None = None,
) -> pa.Table:
    changes = {old: new for old in set(values) if (new := change(old)) != old}
    if not changes:
        return table
    column = table[name]
    news = pa.array(changes.values()).take(pc.index_in(column, pa.array(changes)))
    return _with(table, name, pc.coalesce(news, column), where)


def _with(table: pa.Table, name: str, new: Any, where: pa.ChunkedArray | None) -> pa.Table:
    column = new if where is None else pc.if_else(where, new, table[name])
    return table.set_column(table.column_names.index(name), name, column)


def _without_own_details(table: pa.Table, erasures: Erasures) -> pa.Table:
    """Their jobs lose the uid, the comment and any mail address."""
    aliases = pa.array([person.alias for person in erasures.people], pa.string())
    is_own = pc.is_in(table["user_name"], aliases)
    # A uid beside another login has been given to someone else since.
    is_unnamed = table["user_name"].is_null()
    for row in table.filter(is_unnamed).group_by(["cluster", "user_id"]).aggregate([]).to_pylist():
        if erasures.has_user_id(row["cluster"], row["user_id"]):
            has_id = pc.equal(table["user_id"], row["user_id"]).fill_null(False)
            is_own = pc.or_(
                is_own, pc.and_(pc.and_(is_unnamed, has_id), _on(table, row["cluster"]))
            )
    for name in ("user_id", "user_comment"):
        table = _with(table, name, pa.scalar(None, table[name].type), is_own)
    lines = _distinct(table["submit_line"].filter(is_own))
    return _changed(table, "submit_line", lambda line: _ADDRESS.sub("erased", line), lines, is_own)


def _on(table: pa.Table, cluster: str | None) -> pa.ChunkedArray:
    return pc.is_in(table["cluster"], pa.array([cluster], pa.string()))


def _without_cancellers(table: pa.Table, erasures: Erasures) -> pa.Table:
    for row in table.group_by(["cluster", "state"]).aggregate([]).to_pylist():
        by = _CANCELLER.search(row["state"] or "")
        if by and erasures.has_user_id(row["cluster"], int(by[1])):
            where = _on(table, row["cluster"])
            table = _changed(table, "state", lambda s: _CANCELLER.sub("", s), [row["state"]], where)
    return table


def scrubbed_quarantine(entry: dict[str, Any], erasures: Erasures) -> dict[str, Any]:
    """A line that could not be read cannot be told apart into fields, so all its text goes."""
    text = entry["text"] or ""
    names = {key: erasures.text(entry[key]) for key in ("file", "reason")}
    return entry | names | ({} if erasures.text(text) == text else {"text": ""})


def scrubbed_action(entry: dict[str, Any], erasures: Erasures) -> dict[str, Any]:
    def cleaned(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(cleaned, value))
        return erasures.text(value) if isinstance(value, str) else value

    entry = entry | {key: cleaned(entry[key]) for key in entry.keys() & _LOGGED_TEXTS}
    # The name of a digest is a user's or a project's.
    named = erasures.text if entry.get("kind") == "project_digest" else erasures.identity
    entry |= {key: named(entry[key]) for key in ("user_name", "name") if entry.get(key)}
    if is_alias(entry.get("user_name") or entry.get("name") or ""):
        entry |= dict.fromkeys(entry.keys() & {"user_id", "user_comment"})
        for key in entry.keys() & {"sent_to", "reason", "submit_line"}:
            entry[key] = _without_addresses(entry[key])
    return entry


def _without_addresses(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_addresses, value))
    return _ADDRESS.sub("erased", value) if isinstance(value, str) else value


def scrub_staged(staged: Mapping[str, Path], erasures: Erasures) -> None:
    """Rewrites the files of a batch that is not yet in the lake."""
    for name, path in staged.items():
        clean = path.with_suffix(".scrubbed")
        if name == "quarantine":
            with path.open("rb") as lines, clean.open("w", encoding="utf-8") as file:
                entries = (scrubbed_quarantine(json.loads(line), erasures) for line in lines)
                file.writelines(json.dumps(entry) + "\n" for entry in entries)
        elif may_name_people(name):
            tables = (scrubbed(table, erasures) for table in tables_in(path))
            write_tables(clean, pq.read_schema(path), tables)
        else:
            continue
        clean.replace(path)
