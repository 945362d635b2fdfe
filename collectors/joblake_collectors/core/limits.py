"""How large, long and deep any input may be. docs/reference/limits.md is written from this.

Each limit is far above what its producer writes, so that only damaged or mistaken input meets it,
and is refused before it can take the machine's memory or hold up a run.
"""

from dataclasses import dataclass

_MIB = 2**20


@dataclass(frozen=True)
class Limit:
    subject: str
    most: int
    unit: str
    outcome: str
    advice: str

    def __str__(self) -> str:
        if self.unit == "bytes" and not self.most % _MIB:
            return f"{self.most // _MIB:,} MiB"
        return f"{self.most:,} {self.unit}"

    def passed_by(self, what: str) -> str:
        """Without a full stop, as the reason for a quarantine is."""
        return f"{what} is over the limit of {self}. {self.advice}"


_REJECTED, _QUARANTINED = "The file is rejected", "The record is quarantined"
_STOPS = "The command stops"
_DAMAGED = "The text is probably damaged, so export it again"

LINE = Limit(
    "A line, in any format but JSON",
    16 * _MIB,
    "bytes",
    _REJECTED,
    "Check that the file is text and has its line ends, or remove that line",
)
WHOLE_FILE = Limit(
    "A file that is read whole: the output of scontrol, sacctmgr, sreport or mixbench, a topology, "
    "an allocations sheet or one job's epilog records",
    512 * _MIB,
    "bytes",
    _REJECTED,
    "Split it into several files",
)
JSON_VALUE = Limit(
    "One job, series or record in a JSON file, or all of ColdFront's allocations",
    256 * _MIB,
    "bytes",
    _REJECTED,
    "Check that its quotes and brackets close, or export less at a time",
)
JSON_DEPTH = Limit(
    "The nesting of such JSON", 200, "levels", f"{_REJECTED}, or in syslog the record", _DAMAGED
)
UNPACKING_RATIO = Limit(
    "The content of a gzip, zstd, bzip2 or Parquet file, where that is over 64 MiB",
    1000,
    "times the file's size",
    _REJECTED,
    "If its content is real, unpack it first",
)
# Small files can be very regular, and can do no harm.
ALWAYS_UNPACKED_BYTES = 64 * _MIB
PACKED_RECORD = Limit(
    "A compressed Jobstats comment, or XALT record or command, once unpacked",
    64 * _MIB,
    "bytes",
    "It is not read",
    _DAMAGED,
)
WORKBOOK = Limit(
    "An Excel workbook, packed or unpacked", 64 * _MIB, "bytes", _REJECTED, "Save the sheet as CSV"
)
SHEET_CELLS = Limit(
    "A sheet of allocations, in CSV or a workbook; also a workbook's stored or merged cells",
    1_000_000,
    "cells",
    _REJECTED,
    "Clear and unmerge what lies outside the table, or split the table into several files",
)
COLUMNS = Limit(
    "A table of samples, or an array in one of LDMS's cells",
    50_000,
    "columns",
    _REJECTED,
    "Check that its lines have their ends",
)
SACCT_FIELDS = Limit(
    "A header of sacct", 1000, "fields", _REJECTED, "Check that its lines have their ends"
)
RECORD_LINES = Limit(
    "A record of sacct with line ends in its free text",
    1000,
    "lines",
    _QUARANTINED,
    "Export it with --json",
)
RECORD_DELIMITERS = Limit(
    "What the free text of such a record holds, unquoted, before its last line",
    200,
    "delimiters",
    _QUARANTINED,
    "Export it with a rarer delimiter",
)
SYSLOG_PIECES = Limit("A record of XALT in syslog", 100_000, "chunks", _QUARANTINED, _DAMAGED)
HOST_LIST = Limit(
    "A list such as `gpu[01-64]`", 1_000_000, "names", _QUARANTINED, "Check its ranges"
)
TOPOLOGY = Limit(
    "All the lists of a topology together", 5_000_000, "names", _REJECTED, "Check their ranges"
)
# The largest MaxArraySize that Slurm allows. The model fct_array_ranges counts no further.
ARRAY_TASKS = Limit(
    "An array's range such as `7_[0-99]`, counted from task 0",
    4_000_001,
    "tasks",
    _QUARANTINED,
    _DAMAGED,
)
NODE_IDS = Limit("A job's CPUs or GPUs on one node", 65_536, "ids", _QUARANTINED, _DAMAGED)
SITE_FILE = Limit(
    "`joblake.toml`, `applications.toml`, `overrides.csv`, `addresses.csv` or a mapping",
    16 * _MIB,
    "bytes",
    _STOPS,
    "Check that it is the right file",
)
RULES_FILE = Limit("A file of rules", _MIB, "bytes", _STOPS, "Check that it is the right file")
SETTINGS_DEPTH = Limit(
    "The nesting of TOML or YAML",
    12,
    "levels",
    "The command stops, or the topology is rejected",
    "Check the brackets, the indentation and any aliases",
)
YAML_ALIASES = Limit(
    "What the aliases of a YAML file repeat",
    1_000_000,
    "values and characters",
    "The command stops, or the topology is rejected",
    "Write out what they stand for",
)
# Parsed JSON takes about ten times its size, and a reader holds one answer whole.
MONITORING_ANSWER = Limit(
    "An answer of Prometheus or InfluxDB",
    48 * _MIB,
    "bytes",
    "Less is asked for at a time",
    "Lower window_minutes",
)


def every_limit() -> list[Limit]:
    return [value for value in globals().values() if isinstance(value, Limit)]


def most_unpacked(packed_bytes: int) -> int:
    return max(ALWAYS_UNPACKED_BYTES, packed_bytes * UNPACKING_RATIO.most)
