"""Exports of XALT's database: a table to a file, or a mysqldump. Its columns tell each table."""

import contextlib
import json
import re
import zlib
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from joblake_collectors.core import limits
from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import CUT_LINE, Source
from joblake_collectors.core.text import decode
from joblake_collectors.xalt import exports, records
from joblake_collectors.xalt.exports import Exported, Header, Names
from joblake_collectors.xalt.records import KEPT_VARIABLES, Row, Rows, count, required_text, text

# The first whose columns a file has. The last ones hold nothing that joblake uses.
_TABLES = (
    ("xalt_run", "run_uuid exec_path start_time"),
    ("xalt_link", "uuid link_program exec_path"),
    ("xalt_pkg", "run_id pkg_name"),
    ("xalt_pkg", "run_uuid pkg_name"),
    ("xalt_object", "obj_id object_path"),
    ("join_run_object", "run_id obj_id"),
    ("join_run_env", "run_id env_value"),
    ("xalt_env_name", "env_id env_name"),
    *(("other", names) for names in ("obj_id link_id", "func_id", "env_blob", "anon_user")),
    ("other", "fos_id directorate"),
)
_DUMP = re.compile(rb"(?m)^(?:CREATE TABLE|INSERT|REPLACE)[A-Z ]* `(?:xalt_|join_link_|join_run_)")
_DECIMALS = ("start_time", "end_time", "run_time", "probability", "build_epoch")
# Not 1,234, which may be over a thousand.
_DECIMAL_COMMA = re.compile(r"(?:0|\d{4,}),\d+|\d+,(?:\d\d?|\d{4,})")
_SEARCHED_FILES = 200


@cache
def _table_of(names: Names) -> str | None:
    return next((table for table, own in _TABLES if set(own.split()) <= set(names)), None)


def _header(head: bytes, fields: str | None) -> Header | None:
    if found := exports.find_header(head, lambda names: bool(_table_of(names))):
        return found
    if not _table_of(names := exports.column_names((fields or "").split(","))):
        return None
    is_tabbed = b"\t" in head.partition(b"\n")[0]
    return Header(0, "\t" if is_tabbed else ",", names, is_tabbed)


def _is_dump(head: bytes) -> bool:
    return head.lstrip().startswith((b"--", b"/*", b"CREATE", b"INSERT", b"DROP")) and bool(
        _DUMP.search(head)
    )


def recognises(head: bytes, options: ReadOptions) -> bool:
    return _is_dump(head) or _header(head, options.fields) is not None


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    if not recognises(source.head(), options):
        raise UnreadableFileError(
            "it has the columns of none of XALT's tables. Export one with its header, as by: "
            "mysql --batch -e 'select * from xalt_run' DATABASE"
        )
    rows, variables = Rows(options.cluster), _Variables(source.path)
    has_sums = False
    for exported in _rows(source, options.fields, dict(_TABLES)):
        try:
            table, cells = _table_of(exported.names), _cells(exported)
            if converted := _converted(table, cells, variables):
                rows.add_row(converted[0], exported.line_number, converted[1])
            else:
                rows.chunk.passed_over_count += 1
            if cells.get("sum_runs") not in (None, "", "0", "1") and not has_sums:
                has_sums = True
                rows.chunk.notes.append(
                    f"sum_runs is above 1, first on line {exported.line_number}. Each such row "
                    "counts as one run over its probability, so counts may be too low"
                )
            # The two may have been exported as one join.
            if table == "xalt_object" and "run_id" in cells:
                rows.add_part("xalt_run_details", exported.line_number, _loaded_object(cells))
        except ValueError as error:
            rows.refuse(exported.line_number, str(error))
        if rows.is_full:
            yield rows.take()
    yield rows.take()


def _rows(source: Source, fields: str | None, tables: Collection[str]) -> Iterator[Exported]:
    head = source.head()
    if _is_dump(head):
        yield from exports.dump_rows(source, tables.__contains__)
    elif (header := _header(head, fields)) and _table_of(header.names) in tables:
        yield from exports.table_rows(source, header)


def _cells(exported: Exported) -> Row:
    if exported.cells is None:
        raise ValueError("the row is cut off, or has a stray quote")
    found, expected = len(exported.cells), len(exported.names)
    # An unquoted comma moves part of a command into the next column, which is kept.
    may_be_shifted = found > expected and "cmdline" in exported.names[:-1]
    if found < expected or may_be_shifted or any(exported.cells[expected:]):
        raise ValueError(f"found {found} fields, expected {expected}. Export it with mysql --batch")
    if exported.may_be_cut:
        raise ValueError(CUT_LINE)
    cells: Row = {
        name: cell if cell is None or name == "cmdline" else decode(cell).strip()
        for name, cell in zip(exported.names, exported.cells, strict=False)
    }
    for name in _DECIMALS:
        if value := cells.get(name):
            if "E+" in value.upper() and name != "run_time":
                raise ValueError(f'{name} is "{value[:40]}": a spreadsheet has rounded it')
            if _DECIMAL_COMMA.fullmatch(value):
                cells[name] = value.replace(",", ".")
    return cells


class _Variables:
    """The names of the environment's variables, which the database keeps in a table apart."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def names(self) -> dict[str, str]:
        beside = sorted(self._path.parent.iterdir(), key=lambda path: "env" not in path.name)
        for paths in ([self._path], beside[:_SEARCHED_FILES]):
            names: dict[str, str] = {}
            for key, name in (pair for path in paths for pair in self._listed_in(path)):
                if names.setdefault(key, name) != name:
                    # Of two databases. With the wrong one, a secret could pass for the modules.
                    raise self._refusal("the exports of xalt_env_name beside it disagree")
            if names:
                return names
        raise self._refusal("no export of xalt_env_name is beside it")

    def _listed_in(self, path: Path) -> Iterator[tuple[str, str]]:
        with contextlib.suppress(OSError, UnreadableFileError):
            is_searched = path.is_file() and (
                path == self._path or not _is_dump(Source(path).head())
            )
            for row in _rows(Source(path), None, {"xalt_env_name"}) if is_searched else ():
                with contextlib.suppress(ValueError):
                    cells = _cells(row)
                    yield cells["env_id"], cells["env_name"]

    @staticmethod
    def _refusal(cause: str) -> UnreadableFileError:
        return UnreadableFileError(
            f"it does not name its variables, and {cause}. Export: select run_id, env_name, "
            "env_value from join_run_env join xalt_env_name using (env_id) where env_name in "
            f"{tuple(KEPT_VARIABLES)}"
        )


def _converted(table: str | None, cells: Row, variables: _Variables) -> tuple[str, Row] | None:
    match table:
        case "xalt_run":
            row = records.run_row(cells, _arguments(cells.get("cmdline")))
            return "xalt_runs", row | {"run_id": count(cells, "run_id"), "is_from_database": True}
        case "xalt_link":
            return "xalt_links", records.link_row(cells)
        case "xalt_pkg":
            return "xalt_packages", _package(cells)
        case "xalt_object":
            path = required_text(cells, "object_path")
            return "xalt_libraries", {"object_id": _key(cells, "obj_id"), "path": path}
        case "join_run_object":
            return "xalt_run_details", _loaded_object(cells)
        case "join_run_env":
            name = cells.get("env_name") or variables.names.get(cells.get("env_id", ""), "")
            if column := KEPT_VARIABLES.get(name):
                value = _from_hex(cells["env_value"] or "")
                return "xalt_run_details", {"run_id": _key(cells, "run_id"), column: value or None}
    return None


def _key(cells: Row, column: str) -> int:
    if (key := count(cells, column)) is None:
        raise ValueError(f"it has no {column}")
    return key


def _loaded_object(cells: Row) -> Row:
    return {"run_id": _key(cells, "run_id"), "object_id": _key(cells, "obj_id")}


def _package(cells: Row) -> Row:
    run_uuid = text(cells, "run_uuid")
    return {
        "run_uuid": run_uuid,
        "run_id": None if run_uuid else _key(cells, "run_id"),
        "language": text(cells, "program"),
        "package_name": required_text(cells, "pkg_name"),
        "version": text(cells, "pkg_version"),
        "path": text(cells, "pkg_path"),
    }


def _from_hex(value: str) -> str:
    """As --hex-blob writes a blob."""
    return decode(bytes.fromhex(value[2:])) if re.fullmatch("0x(?:[0-9A-F]{2})*", value) else value


def _arguments(blob: bytes | None) -> Any:
    """A JSON list, which MySQL's COMPRESS has put behind four bytes of length. None if mangled."""
    with contextlib.suppress(ValueError, RecursionError, zlib.error):
        if blob and re.fullmatch(rb"(?:0x)?[0-9A-Fa-f]+", blob.strip()):
            blob = bytes.fromhex(blob.strip().removeprefix(b"0x").decode())
        if blob and blob[4:5] == b"x" and b"\0" in blob[:4]:
            blob = zlib.decompressobj().decompress(blob[4:], limits.PACKED_RECORD.most)
        return json.loads(decode(blob or b""), strict=False)
    return None


READER = Reader("xalt-database", recognises, read, ends_lines=True)
