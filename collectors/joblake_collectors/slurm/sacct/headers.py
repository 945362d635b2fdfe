"""Finds out how a dump is laid out, from its header or, without one, from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from joblake_collectors.core import limits
from joblake_collectors.core.reading import UnreadableFileError
from joblake_collectors.core.text import decode
from joblake_collectors.slurm.sacct.cells import Layout
from joblake_collectors.slurm.sacct.delimited import DelimitedLayout
from joblake_collectors.slurm.sacct.fields import (
    FIELD_KINDS,
    KNOWN_ORDERS,
    abbreviated_field,
    known_field,
    parse_field_list,
    refusal_for,
)
from joblake_collectors.slurm.sacct.fixed_width import FixedWidthLayout

# Every record has a year or an epoch, so a run of four digits rules it out within a few bytes.
MAYBE_HEADER = r"^(?:\d{0,3}\D)+\d{0,3}$"
HAS_FIELD_NAME = r"(?i)job|start|state|user"

_COMMON_DELIMITERS = ("|", ",", ";", "\t")
_LONGEST_DELIMITER = 12
_RULE = re.compile(rb"-+(?: -+)+ *")
_MOST_GUESSES = 20
_SAMPLE_LINES = 40


def header_layout(line: bytes, next_line: bytes) -> tuple[Layout, int] | None:
    """The layout that this line announces and how many lines the header takes, if it is one."""
    line = line.removeprefix(b"\xef\xbb\xbf")
    if _RULE.fullmatch(next_line):
        spans = tuple(dashes.span() for dashes in re.finditer(rb"-+", next_line))
        headings = [decode(line[start:end]).strip() for start, end in spans]
        fields = tuple(abbreviated_field(heading) or heading for heading in headings)
        if _is_mostly_known(fields):
            _check_width(fields)
            return FixedWidthLayout(fields, spans), 2
    text = decode(line)
    layout = max(
        (_delimited_header(text, delimiter) for delimiter in _header_delimiters(text)),
        key=lambda found: (_known_count(found.fields), -len(found.fields), -len(found.delimiter)),
    )
    if not _is_mostly_known(layout.fields):
        return None
    _check_width(layout.fields)
    gaps = len(layout.fields) // 2
    is_spaced = all(row.count(f"{layout.delimiter} ") >= gaps for row in (text, decode(next_line)))
    return replace(layout, is_spaced=is_spaced and bool(layout.delimiter.strip())), 1


def headerless_layout(lines: Sequence[bytes], field_list: str | None) -> Layout | None:
    """The layout of rows with the given fields, or else in the order of a well-known tool."""
    sample = [line for line in lines if line.strip()][:_SAMPLE_LINES]
    orders = [field_list] if field_list else list(KNOWN_ORDERS.values())
    layouts = [
        DelimitedLayout(fields + trailing, delimiter)
        for fields in map(parse_field_list, orders)
        for delimiter in _row_delimiters(sample)
        for trailing in (("",), ())
        if not trailing or _nearly_all_end_with(sample, delimiter, len(fields))
    ]
    fit_counts = [sum(map(layout.is_whole_record, sample)) for layout in layouts]
    if sample and max(fit_counts) * 2 >= len(sample):
        return layouts[fit_counts.index(max(fit_counts))]
    if field_list and sample:
        raise UnreadableFileError(
            f"its rows do not fit the {len(parse_field_list(field_list))} fields of --fields. Give "
            "the same list, in the same order, that sacct was given. A table without a header "
            f"cannot be read; export it with --parsable2. First row: {decode(sample[0])[:200]}"
        )
    return None


def _check_width(fields: Sequence[str]) -> None:
    if len(fields) > limits.SACCT_FIELDS.most:
        what = f"its header, with {len(fields):,},"
        raise UnreadableFileError(f"{limits.SACCT_FIELDS.passed_by(what)}.")


def _known_count(fields: Sequence[str]) -> int:
    return sum(field in FIELD_KINDS for field in fields)


def _is_mostly_known(fields: Sequence[str]) -> bool:
    return refusal_for(tuple(fields)) is None or _known_count(fields) >= max(
        2, sum(map(bool, fields)) * 0.6
    )


def _header_delimiters(text: str) -> list[str]:
    """The usual ones, and whatever follows the first field's name."""
    name_ends = [end for end in range(1, 25) if text[:end].lower() in map(str.lower, FIELD_KINDS)]
    following = {text[end : end + n] for end in name_ends for n in range(1, _LONGEST_DELIMITER)}
    return [*_COMMON_DELIMITERS, *sorted(following - {""})]


def _delimited_header(text: str, delimiter: str) -> DelimitedLayout:
    padding = text[-1] if text[-1] in ",;" and text[-1] not in delimiter else ""
    headings = text.rstrip(padding).split(delimiter)
    fields = tuple(known_field(heading) or heading.strip(' "') for heading in headings)
    return DelimitedLayout(fields, delimiter, f'"{delimiter}"' in text, padding)


def _row_delimiters(sample: Sequence[bytes]) -> list[str]:
    """Longest first, so that `^|^` is tried before the `|` inside it."""
    runs = re.findall(r"[^\w\s.:,=/\[\]-]{1,12}", decode(sample[0])) if sample else []
    found = sorted(set(runs), key=lambda run: (-len(run), run))[:_MOST_GUESSES]
    return list(dict.fromkeys([*found, *_COMMON_DELIMITERS, "\x1f", "\x1e", " "]))


def _nearly_all_end_with(sample: Sequence[bytes], delimiter: str, field_count: int) -> bool:
    mark = delimiter.encode()
    ending = sum(line.endswith(mark) and line.count(mark) >= field_count for line in sample)
    return ending >= 0.8 * len(sample)
