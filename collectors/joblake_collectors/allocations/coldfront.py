"""ColdFront's allocations: what joblake pulled, or a saved answer of /api/allocations/."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from joblake_collectors.allocations import parsing
from joblake_collectors.allocations.headings import BUDGETS, DATES
from joblake_collectors.allocations.sheet import names_in
from joblake_collectors.allocations.statuses import standing_of
from joblake_collectors.core import limits
from joblake_collectors.core.json_stream import is_json_too_deep, too_deep
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source

# The attribute that holds each column. The first three come with ColdFront.
ATTRIBUTES = {
    "account": "slurm_account_name",
    "gpu_hours": "Accelerator Usage (Hours)",
    "cpu_hours": "Core Usage (Hours)",
    "billing_hours": "Billing Usage (Hours)",
    "start_date": "Start Date",
    "end_date": "End Date",
    "project": "Project ID",
    "description": "Description",
    "field_of_science": "Field of Science",
}

TOO_OLD = (
    "its allocations have no attributes, and so no accounts or hours. The API gives them in "
    "ColdFront 1.1.8 or later. Upgrade it, or give joblake the allocations in a sheet."
)

_SIGNS = re.compile(
    rb'"(?:allocation_attributes|coldfront)"\s*:'
    rb'|"project"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"resource"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"status"'
)

Entry = Mapping[str, Any]


def recognises(head: bytes, options: ReadOptions) -> bool:
    is_json = head.lstrip().startswith((b"[", b"{"))
    return is_json and bool(_SIGNS.search(head[:65_536]))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    yield read_document(_document(source), options.timezone)


def read_document(document: Entry, timezone: str) -> Chunk:
    try:
        snapshot = _Snapshot(document, timezone)
    except (KeyError, TypeError, AttributeError):
        raise UnreadableFileError(
            "its projects, requests, attributes or clusters are not as a pull saves them. "
            "Pull again."
        ) from None
    chunk = Chunk(rows={"allocations": []})
    for number, entry in enumerate(snapshot.allocations, 1):
        text = orjson.dumps(entry).decode()
        try:
            if (row := snapshot.row(entry)) is None:
                chunk.passed_over_count += 1
                continue
            place = {"record_number": number, "line_number": number, "record_text": text}
            chunk.rows["allocations"].append(row | place)
        except (ValueError, OverflowError) as error:
            chunk.bad_records.append(BadRecord(number, f"allocation {entry['id']}: {error}", text))
        except (KeyError, TypeError, AttributeError):
            chunk.bad_records.append(
                BadRecord(number, "it is not one of the API's allocations", text)
            )
        chunk.record_count += 1
    if not chunk.record_count:
        raise UnreadableFileError(_why_nothing(snapshot.allocations, snapshot.names["account"]))
    return chunk


def _why_nothing(allocations: list[Entry], account_name: str) -> str:
    first = allocations[0] if allocations else {"allocation_attributes": []}
    if "fulfilled_date" in first or first.get("allocation_attributes", []) is None:
        return "it has no attributes. Save /api/allocations/?allocation_attributes=true."
    if "allocation_attributes" not in first:
        return TOO_OLD
    return (
        f'no allocation has the attribute "{account_name}". If the site calls it otherwise, set '
        "attributes.account."
    )


def _document(source: Source) -> Entry:
    # Names that look alike must be alike, here and in a sheet.
    text = unicodedata.normalize("NFC", source.document(limits.JSON_VALUE)).encode()
    try:
        document = orjson.loads(text)
    except ValueError as error:
        if "depth" in str(error) or "recursion" in str(error):
            raise too_deep(1) from None
        raise UnreadableFileError(f"it is not whole JSON ({error}). Save it again.") from None
    if is_json_too_deep(document, text):
        raise too_deep(1)
    if not isinstance(document, dict):
        document = {"results": document}
    allocations = document.get("allocations", document.get("results"))
    if not isinstance(allocations, list):
        raise UnreadableFileError("it is not an answer of ColdFront's /api/allocations/.")
    return {**document, "allocations": allocations}


class _Snapshot:
    def __init__(self, document: Entry, timezone: str) -> None:
        self.allocations: list[Entry] = document["allocations"]
        self.names: dict[str, str] = ATTRIBUTES | document.get("attributes", {})
        self._server = str(document.get("coldfront") or "") or None
        self._zone = ZoneInfo(timezone)
        self._clusters = {k.lower(): v.lower() for k, v in document.get("clusters", {}).items()}
        projects = document.get("projects", [])
        # An allocation names its project by title, and titles repeat.
        self._projects = {a["id"]: p for p in projects for a in p.get("allocations") or ()}
        self._title_counts = Counter(project.get("title") for project in projects)
        # ColdFront's own word comes last, and wins.
        requests = (*document.get("seen_active", ()), *document.get("requests", ()))
        self._activations = {r["id"]: at for r in requests if (at := r.get("fulfilled_date"))}

    def row(self, entry: Entry) -> dict[str, Any] | None:
        """None for an allocation of storage or the like."""
        identifier = str(entry["id"]).removesuffix(".0")
        project = self._projects.get(entry["id"], {})
        standing = standing_of(entry["status"], "coldfront")
        hours = {name: self._hours(entry, name) for name in BUDGETS}
        if not (account := names_in(",".join(self._values(entry, "account")).lower())):
            if standing != "not_granted" and any(hours.values()):
                raise ValueError(f'it has hours, but no "{self.names["account"]}" to charge')
            return None
        resource = str(entry.get("resource") or "").strip().lower()
        clusters = (self._clusters.get(name, "") for name in (resource, *resource.split(", ")))
        users = entry.get("allocation_users") or project.get("project_users") or ()
        return {
            "origin": "coldfront",
            "server": self._server,
            "external_id": identifier,
            "account": account,
            "cluster": names_in(",".join(clusters)),
            "resource": resource or None,
            "project": self._project_name(entry, project),
            "title": str(entry["project"]),
            "description": self._fact(project, "description"),
            "field_of_science": self._fact(project, "field_of_science"),
            "pi": str(project.get("pi") or "") or None,
            "members": names_in(",".join(u["user"] for u in users if u["status"] == "Active")),
            "status": str(entry["status"] or "") or None,
            "standing": standing,
            **{name: self._date(entry, name) for name in DATES},
            "is_start_assumed": not self._fact(entry, "start_date"),
            **hours,
            **{f"reported_{name}": self._usage(entry, name) for name in BUDGETS},
        }

    def _attributes(self, owner: Entry, name: str) -> list[Entry]:
        return [
            attribute
            for attribute in owner.get("allocation_attributes")
            or owner.get("project_attributes")
            or ()
            if str(
                attribute.get("allocation_attribute_type") or attribute["proj_attr_type"]
            ).lower()
            == self.names[name].lower()
        ]

    def _values(self, owner: Entry, name: str) -> list[str]:
        values = (str(attribute["value"]).strip() for attribute in self._attributes(owner, name))
        return sorted({value for value in values if not parsing.is_blank(value)})

    def _fact(self, owner: Entry, name: str) -> str | None:
        """From a field that the site added to the API, or else from an attribute."""
        values = [str(owner[name])] if owner.get(name) else self._values(owner, name)
        if len(values) > 1 and name in (*BUDGETS, *DATES):
            raise ValueError(f'it has "{self.names[name]}" twice: {" and ".join(values)}. Keep one')
        return "; ".join(values) or None

    def _project_name(self, entry: Entry, project: Entry) -> str:
        title = str(entry["project"])
        own = f"{title} (#{project['id']})" if project and self._title_counts[title] > 1 else title
        return self._fact(project, "project") or own

    def _hours(self, entry: Entry, name: str) -> float | None:
        if (text := self._fact(entry, name)) is None:
            return None
        # ColdFront itself reads the value as a Python number.
        if (hours := parsing.amount_readings(text).get(".")) is None:
            raise ValueError(f'{self.names[name]} is "{text}", which is no number')
        return hours

    def _usage(self, entry: Entry, name: str) -> float | None:
        usages = (attribute.get("usage") for attribute in self._attributes(entry, name))
        return max((float(usage) for usage in usages if usage is not None), default=None)

    def _date(self, entry: Entry, name: str) -> date | None:
        if text := self._fact(entry, name):
            if len(days := set(parsing.date_readings(text, name == "end_date").values())) != 1:
                raise ValueError(f'{self.names[name]} is "{text}". Write it as 2025-01-31')
            return days.pop()
        if name == "start_date" and (activated := self._activations.get(entry["id"])):
            moment = datetime.fromisoformat(activated)
            return (moment.astimezone(self._zone) if moment.tzinfo else moment).date()
        return None


READER = Reader("coldfront", recognises, read)
