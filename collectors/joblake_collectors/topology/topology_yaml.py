"""Slurm's topology.yaml, which holds several topologies of one cluster."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from joblake_collectors.core.nesting import NestingError, check_yaml
from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.slurm.hostlists import expand
from joblake_collectors.topology.switches import Member, Topology

_START = re.compile(rb"""(?:[ \t]*(?:[#%].*|---.*)?\n)*+\s*-\s+["']?topology["']?[ \t]*:""")
# The key of a type of topology, that of its list, and that of an entry's name. Best first.
_TYPES = (("tree", "switches", "switch"), ("block", "blocks", "block"))


@dataclass(frozen=True)
class _Section:
    name: str
    kind: str
    is_default: bool
    entries: list[Any]


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_START.match(head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    """A node is taken from the first that has it: trees, then blocks, the default first."""
    # YAML counts these as line ends, and pasted text is often indented with no-break spaces.
    text = re.sub("[\r\x85\xa0\u2028\u2029]", " ", source.text())
    topology, lines = Topology("slurm", options), text.split("\n")
    placed: set[str] = set()
    for section in _sections(_parsed(text)):
        earlier_count = len(topology.members)
        taken_names = {member["switch_name"] for member in topology.members}
        for entry in section.entries:
            at = entry.start_mark.line
            try:
                topology.add(at + 1, lines[at], _member(entry, section, taken_names))
            except ValueError as error:
                topology.refuse(at + 1, lines[at], error)
        added = topology.members[earlier_count:]
        nodes = {node for member in added for node in member["node_names"]}
        if repeated := nodes & placed:
            topology.chunk.notes.append(
                f"nodes of {section.name} that keep their place in another topology: "
                f"{len(repeated):,}"
            )
        for member in added:
            member["node_names"] = [node for node in member["node_names"] if node not in placed]
        placed |= nodes
    topology.check_names()
    yield topology.finish()


def _parsed(text: str) -> Any:
    """As the parser's nodes, which know their lines and keep a name such as 010 as it is."""
    import yaml  # Here, so that no other ingest waits for it.

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        check_yaml(text, loader)
        return yaml.compose(text, loader)
    except NestingError as error:
        raise UnreadableFileError(f"line {error.line_number}: {error}.") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise UnreadableFileError(f"the YAML cannot be read: {problem}. Mend it there.") from None


def _sections(document: Any) -> Iterator[_Section]:
    listed = [_fields(item) for item in _items(document)]
    for key, list_key, kind in _TYPES:
        sections = (
            _Section(
                _text(fields.get("topology")),
                kind,
                _text(fields.get("cluster_default")).lower() in ("true", "yes"),
                _items(_fields(fields[key]).get(list_key)),
            )
            for fields in listed
            if key in fields
        )
        yield from sorted(sections, key=lambda section: not section.is_default)


def _member(entry: Any, section: _Section, taken_names: set[str]) -> Member:
    def own(name: str) -> str:
        return f"{section.name}/{name}" if name in taken_names else name

    fields = {key: _text(value) for key, value in _fields(entry).items()}
    if not fields.get(section.kind):
        raise ValueError(f'the entry has no name. Begin it with "- {section.kind}: NAME"')
    if unknown := sorted(set(fields) - {section.kind, "nodes", "children"}):
        raise ValueError(f"{unknown[0]} is neither nodes nor children")
    return {
        "switch_name": own(fields[section.kind]),
        "switch_kind": section.kind,
        "node_names": expand(fields.get("nodes", "")),
        "child_switches": [own(child) for child in expand(fields.get("children", ""))],
    }


def _items(node: Any) -> list[Any]:
    return list(node.value) if node and node.id == "sequence" else []


def _fields(node: Any) -> dict[str, Any]:
    pairs = node.value if node.id == "mapping" else []
    return {_text(key).lower(): value for key, value in pairs}


def _text(node: Any) -> str:
    """A list of names is joined, and all that is no name is empty."""
    scalars = [item for item in _items(node) or [node] if item and item.id == "scalar"]
    return ",".join(item.value for item in scalars if item.value not in ("null", "~"))


READER = Reader("topology-yaml", recognises, read)
