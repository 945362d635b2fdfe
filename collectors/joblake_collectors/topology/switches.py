"""Gathers the records of one topology, in whichever form it came, and checks them as a whole."""

import graphlib
from collections import defaultdict
from typing import Any

from joblake_collectors.core import limits
from joblake_collectors.core.reading import BadRecord, Chunk, ReadOptions, UnreadableFileError

Member = dict[str, Any]


class Topology:
    def __init__(self, origin: str, options: ReadOptions) -> None:
        self.chunk = Chunk()
        self.members: list[Member] = []
        self._name_count = 0
        self._shared = {"origin": origin, "cluster": options.cluster}

    def add(self, line_number: int, text: str, member: Member) -> None:
        self._name_count += sum(len(names) for names in member.values() if isinstance(names, list))
        if self._name_count > limits.TOPOLOGY.most:
            what = f"what its lists name up to line {line_number}"
            raise UnreadableFileError(f"{limits.TOPOLOGY.passed_by(what)}.")
        self.chunk.record_count += 1
        place = {"record_number": self.chunk.record_count, "line_number": line_number}
        self.members.append(self._shared | member | place | {"record_text": text})

    def refuse(self, line_number: int, text: str, reason: object) -> None:
        self.chunk.record_count += 1
        self.chunk.bad_records.append(BadRecord(line_number, str(reason), text))

    def check_names(self) -> None:
        """For Slurm's forms, in which one record says all about a switch."""
        first_of: dict[tuple[str, str], Member] = {}
        for member in self.members:
            first = first_of.setdefault((member["switch_kind"], member["switch_name"]), member)
            if any(first[field] != member[field] for field in ("node_names", "child_switches")):
                raise UnreadableFileError(
                    f"lines {first['line_number']} and {member['line_number']} give "
                    f"{member['switch_name']} different members. Ingest each topology as a file "
                    "of its own, with --observed-at."
                )
        children = {child for member in self.members for child in member["child_switches"]}
        if missing := sorted(children - {name for _, name in first_of}):
            self.chunk.notes.append(
                f"switches that are named as children but not defined: {len(missing):,}, such as "
                f"{missing[0]}. The file may be a part, or cut off"
            )

    def finish(self) -> Chunk:
        if not self.chunk.record_count:
            raise UnreadableFileError(
                "it names no switch or block. Rings, tori and flat topologies do not say which "
                "nodes share a switch; ingest a table with the columns node and switch instead."
            )
        self._check_for_loops()
        self.chunk.rows["switch_members"] = self.members
        return self.chunk

    def _check_for_loops(self) -> None:
        below: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        for member in self.members:
            cluster, name = member["cluster"], member.get("switch_name", "")
            below[cluster, name] |= {(cluster, c) for c in member.get("child_switches", ())}
            for parent in member.get("parent_switches", ()):
                below[cluster, parent].add((cluster, name))
        try:
            graphlib.TopologicalSorter(below).prepare()
        except graphlib.CycleError as error:
            loop = " under ".join(name for _, name in error.args[1])
            raise UnreadableFileError(
                f"a switch is above itself ({loop}). Take one of those links out."
            ) from None
