"""A site's table of which switch each node or NIC is cabled to, or of the nodes' xnames."""

import re
from collections import defaultdict
from collections.abc import Iterator

from joblake_collectors.core import grids
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.slurm.hostlists import expand
from joblake_collectors.topology.switches import Member, Topology

# Without case, punctuation or a final "name". Of two columns with one meaning the earlier counts.
_HEADINGS = {
    "node": "node nodes nodelist slurmnode computenode host hosts nid nodeid".split(),
    "nic": "nic device interface hca adapter nicid".split(),
    "switch": "switch leafswitch leaf edgeswitch torswitch tor switchx switchid".split(),
    "xname": "x nodex nicx".split(),
    "parent": "parent parents parentswitch spine spineswitch".split(),
    "cluster": ["cluster"],
}
# A table of samples may name a node's switch too.
_TIME_HEADINGS = {"time", "timestamp", "timeusec"}
_BLANKS = {"", "-", "?", "n/a", "#n/a", "na", "none", "null", "(null)", "unknown", "tbd"}
_MOST_TITLE_LINES = 20
_HEAD_BYTES = 16_384
_NODE_XNAME = re.compile(r"(x\d+c\d+s\d+b\d+n\d+)(?:h\d+)?", re.IGNORECASE)
_SWITCH_XNAME = re.compile(r"(x\d+c\d+r\d+)(?:b\d+|j\d+(?:p\d+)?)?", re.IGNORECASE)


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_find_header(decode(head[:_HEAD_BYTES]).split("\n")))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    lines = source.text().split("\n")
    if not (found := _find_header(lines)):
        raise UnreadableFileError(
            "a table of switches needs a row of headings with two of node, switch and xname."
        )
    at, delimiter = found
    header, *rows = _rows(lines[at:], at + 1, delimiter)
    topology, columns = Topology("table", options), _columns(header.cells)
    for row in rows:
        if repeated := _columns(row.cells):
            header, columns = row, repeated
        elif re.search(r"\w", row.text) and not row.text.lstrip().startswith("#"):
            try:
                topology.add(row.number, row.text, _member(_cells(row, header, columns)))
            except ValueError as error:
                topology.refuse(row.number, row.text, error)
    if not topology.chunk.record_count:
        raise UnreadableFileError("the table has headings but no rows. Export it again.")
    _unify_spellings(topology.members)
    _forget_unusable_nics(topology)
    _refuse_contradictions(topology)
    if unswitched := [member for member in topology.members if "switch_name" not in member]:
        topology.chunk.notes.append(
            f"rows with an xname but no switch: {len(unswitched):,}. An xname gives only the "
            "chassis, which stands in where no switch is known"
        )
    yield topology.finish()


def _columns(cells: list[str]) -> dict[str, int]:
    """Where each known column is, or nothing if the cells are not this table's headings."""
    names = [
        re.sub(r"\(.{0,200}\)|[^a-z0-9]", "", cell.lower()).removesuffix("name") for cell in cells
    ]
    columns = {
        column: names.index(found[0])
        for column, headings in _HEADINGS.items()
        if (found := [heading for heading in headings if heading in names])
    }
    is_header = len({"node", "switch", "xname"} & set(columns)) > 1
    return columns if is_header and not _TIME_HEADINGS & set(names) else {}


def _find_header(lines: list[str]) -> tuple[int, str] | None:
    """Its position and its delimiter. A space counts only if all its words are headings."""
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in grids.DELIMITERS:
            if _columns(grids.cells_of(line, delimiter)):
                return at, delimiter
        if 0 < len(words := line.lstrip("# ").split()) == len(_columns(words)):
            return at, " "
    return None


def _rows(lines: list[str], first_number: int, delimiter: str) -> list[grids.Row]:
    if delimiter != " ":
        return grids.text_grid(lines, first_number, delimiter).rows
    numbered = enumerate(lines, first_number)
    return [grids.Row(number, line.lstrip("# ").split(), line) for number, line in numbered]


def _cells(row: grids.Row, header: grids.Row, columns: dict[str, int]) -> dict[str, str]:
    if any(row.cells[len(header.cells) :]):
        raise ValueError(
            f"found {len(row.cells)} cells, expected {len(header.cells)}. Put a list in quotes"
        )
    if len(row.cells) < len(header.cells) and not set(header.text) & set(grids.DELIMITERS):
        raise ValueError('a cell is missing, and spaces do not show which. Write "-" for it')
    cells = {column: row.cells[at] for column, at in columns.items() if at < len(row.cells)}
    return {column: cell for column, cell in cells.items() if cell.lower() not in _BLANKS}


def _member(cells: dict[str, str]) -> Member:
    for column in ("nic", "switch"):
        if re.search(r"[,;\[]", cells.get(column, "")):
            raise ValueError(f'the {column} is "{cells[column]}". Give each a row of its own')
    xname = cells.get("xname", "").lower()
    place = _NODE_XNAME.fullmatch(xname)
    nodes = _node_names(cells.get("node") or (place[1] if place else ""))
    member: Member = {"node_names": nodes, "device_name": cells.get("nic", "").lower() or None}
    if "cluster" in cells:
        member["cluster"] = cells["cluster"]
    if switch := cells.get("switch"):
        port = _SWITCH_XNAME.fullmatch(switch)
        return member | {
            "switch_name": port[1].lower() if port else switch,
            "switch_kind": "switch",
            "parent_switches": _parents(cells.get("parent", "")),
            "xname": xname or None,
        }
    if xname and not re.fullmatch(r"x\d+c\d+(?:[a-z]\d+)*", xname):
        raise ValueError(f'"{cells["xname"]}" is not an xname such as x1000c0s3b0n1')
    if not xname and not all(map(_NODE_XNAME.fullmatch, nodes)):
        raise ValueError("the row has neither a switch nor an xname. Fill in every row")
    return member | {"xname": xname or None}


def _node_names(cell: str) -> list[str]:
    if not (names := expand(cell)):
        raise ValueError("the row names no node. Fill in every row")
    if any(name.isdigit() for name in names):
        raise ValueError(f'the node is "{cell}". Give its name in Slurm, such as nid001234')
    return [found[1].lower() if (found := _NODE_XNAME.fullmatch(n)) else n for n in names]


def _parents(cell: str) -> list[str]:
    """In a table a switch's name may have spaces."""
    return expand(cell) if "[" in cell else [n.strip() for n in cell.split(",") if n.strip()]


def _unify_spellings(members: list[Member]) -> None:
    """SW1 and sw1, typed by two people, are one switch."""
    named = [member for member in members if "switch_name" in member]
    names = {name for m in named for name in (m["switch_name"], *m["parent_switches"])}
    spelling = {name.casefold(): name for name in sorted(names)}
    for member in named:
        member["switch_name"] = spelling[member["switch_name"].casefold()]
        member["parent_switches"] = [spelling[n.casefold()] for n in member["parent_switches"]]


def _forget_unusable_nics(topology: Topology) -> None:
    """Which device a NIC's number or xname stands for is the site's choice, so it is no name."""
    unusable = [
        member
        for member in topology.members
        if (nic := member["device_name"]) and (nic.isdigit() or _NODE_XNAME.fullmatch(nic))
    ]
    if unusable:
        topology.chunk.notes.append(
            f'line {unusable[0]["line_number"]}: the NIC "{unusable[0]["device_name"]}" is not a '
            "device's name such as cxi0, so such rows count for the whole node"
        )
    for member in unusable:
        member["device_name"] = None


def _refuse_contradictions(topology: Topology) -> None:
    """A NIC has one cable. Nothing says which of two rows is right, so neither is kept."""
    rows_of: dict[tuple[str, str, str], list[Member]] = defaultdict(list)
    for member in topology.members:
        for node in member["node_names"] if member["device_name"] else ():
            if "switch_name" in member:
                rows_of[member["cluster"], node, member["device_name"]].append(member)
    refused = {}
    for (_, node, nic), rows in rows_of.items():
        if len(switches := sorted({row["switch_name"] for row in rows})) > 1:
            reason = f"{nic} of {node} is on {' and on '.join(switches)}. Keep the right row"
            for row in rows:
                number = row["line_number"]
                refused[number] = BadRecord(number, reason, row["record_text"])
    topology.chunk.bad_records += refused.values()
    topology.members = [m for m in topology.members if m["line_number"] not in refused]


READER = Reader("switches", recognises, read)
