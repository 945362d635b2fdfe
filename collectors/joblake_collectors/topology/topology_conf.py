"""Slurm's topology.conf, with trees or blocks, and the output of `scontrol show topology`."""

import re
from collections.abc import Iterator

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions
from joblake_collectors.core.streams import Source
from joblake_collectors.slurm.hostlists import expand
from joblake_collectors.topology.switches import Member, Topology

_FIRST_KEY = re.compile(rb'^[ \t"]*(?:switch|block|ring)name[ \t]*=', re.IGNORECASE | re.MULTILINE)
_PAIR = re.compile(r'\s*(\w+)\s*=(?:\s*"([^"]*)"|(?:\s+(?!\w+\s*=))?(\S*))')
_KEYS = "switchname blockname nodes switches linkspeed level blockindex blocksize".split()
# Larger blocks are a rule for placing jobs, and say nothing of the cabling.
_WITHOUT_SWITCHES = re.compile(r"(?:blocksizes|aggregatedblock|ringname)\s*=", re.IGNORECASE)


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_FIRST_KEY.search(head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    topology = Topology("slurm", options)
    for number, line in _statements(source.text()):
        if included := re.match(r"include\s+(.*)", line, re.IGNORECASE):
            topology.chunk.notes.append(
                f"line {number} includes {included[1]}. Ingest that too, with the same options"
            )
        elif _WITHOUT_SWITCHES.match(line):
            topology.chunk.passed_over_count += 1
        else:
            try:
                topology.add(number, line, _member(_pairs(line)))
            except ValueError as error:
                topology.refuse(number, line, error)
    topology.check_names()
    yield topology.finish()


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where a line ends in a backslash."""
    begun, first_number = "", 0
    for number, written in enumerate([*text.split("\n"), ""], 1):
        line = written.partition("#")[0].rstrip()
        first_number = first_number if begun else number
        begun += line.lstrip() if begun.endswith(",") else line
        if begun.endswith("\\"):
            begun = begun[:-1]
            continue
        if begun.strip():
            yield first_number, begun.strip()
        begun = ""


def _pairs(line: str) -> dict[str, str]:
    pairs, at = {}, 0
    while at < len(line):
        if not (match := _PAIR.match(line, at)):
            raise ValueError(
                f'found "{line[at:].strip()[:60]}", expected Name=value. A list has no spaces'
            )
        key, value, at = match[1].lower(), match[2] or match[3] or "", match.end()
        if key not in _KEYS:
            raise ValueError(f"{match[1]} is none of SwitchName, BlockName, Nodes and Switches")
        if key in pairs:
            raise ValueError(f"{match[1]} stands twice. Give each switch a line of its own")
        pairs[key] = "" if value == "(null)" else value
    return pairs


def _member(pairs: dict[str, str]) -> Member:
    kind = "block" if "blockname" in pairs else "switch"
    if not (name := pairs.get(f"{kind}name")):
        raise ValueError("the line has no SwitchName or BlockName")
    nodes, children = pairs.get("nodes", ""), pairs.get("switches", "")
    if nodes and children and "level" not in pairs:
        raise ValueError(f"{name} has both Nodes and Switches. Only a leaf has Nodes")
    # For a higher switch scontrol lists all the nodes below it, which are not cabled to it.
    is_leaf = not children and pairs.get("level", "0") == "0"
    return {
        "switch_name": name,
        "switch_kind": kind,
        "node_names": expand(nodes) if is_leaf else [],
        "child_switches": expand(children),
    }


READER = Reader("topology", recognises, read)
