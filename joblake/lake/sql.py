"""Text and paths as SQL, for the statements that take no parameters."""

from collections.abc import Iterable
from pathlib import Path


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_literal(path: Path) -> str:
    # DuckDB takes these characters for a pattern.
    return quoted("".join(f"[{c}]" if c in "*?[" else c for c in str(path)))


def parquet_scan(paths: Iterable[Path]) -> str:
    """Each once: after compaction, several batches name the same file."""
    listed = ", ".join(map(path_literal, sorted(set(paths))))
    return f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
