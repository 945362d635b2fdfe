"""The list of rules, and the page on which one is edited, backtested and saved."""

import difflib
import getpass
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import duckdb

from joblake.errors import JoblakeError
from joblake.portal.blocks import (
    Block,
    Code,
    Finding,
    Included,
    Link,
    Links,
    Page,
    Section,
    address,
)
from joblake.portal.editor.conditions import COMPARISONS, SCOPES, Condition, as_rows
from joblake.portal.editor.form import INPUTS, Form, Submitted, first
from joblake.portal.editor.trial import trial
from joblake.portal.visit import Refusal, Visit
from joblake.reports.blocks import Note, Table
from joblake.rules import editing
from joblake.rules.document import RuleError
from joblake.rules.facts import known_facts
from joblake.rules.loading import RULES_NAME, load_rules, read_layers, site_files

_BACKTEST_DAYS = 365

Entries = dict[str, dict[str, Any]]


def _entries(visit: Visit, is_shipped: bool = False) -> Entries:
    files = [] if is_shipped else site_files(visit.lake.root)
    # A file that was spoilt by hand is reported with its place, and not shown as forms.
    load_rules(files)
    return {
        section: {name: editing.plain(node) for name, node in entries.items()}
        for section, entries in read_layers(files).sections.items()
    }


def listing(visit: Visit) -> Page:
    entries, shipped = _entries(visit), _entries(visit, is_shipped=True)
    sections = []
    for section in INPUTS:
        rows = [
            [
                Link(name, "rule", section=section, name=name),
                _summary(section, entry),
                _origin(entry, shipped[section].get(name)),
            ]
            for name, entry in entries[section].items()
        ]
        new = Link(f"New {section.removesuffix('s')}", "rule", section=section)
        sections.append(
            Section(section.capitalize(), [Table(("Name", "Is", ""), rows), Links([new])])
        )
    return Page(
        "Rules", [f"The shipped ones, with the lake's {RULES_NAME} laid over them"], sections
    )


def _origin(entry: Any, shipped: Any) -> str:
    return "" if entry == shipped else "added here" if shipped is None else "changed here"


def _summary(section: str, entry: Any) -> str:
    if section in ("ranges", "ensembles"):
        return " and ".join(map(_worded, as_rows(entry)))
    values = Form.of(section, entry).values
    notes = [f"priority {values['priority']}"] if "priority" in values else []
    notes += [values["action"]] if values.get("action", "none") != "none" else []
    notes += ["disabled"] if values.get("enabled") == "false" else []
    return values.get("title", values.get("value", "")) + f" ({', '.join(notes)})" * bool(notes)


def _worded(row: Condition) -> str:
    limit = f"{COMPARISONS[row.comparison]} {row.value}" if row.value else ""
    return " ".join(filter(None, (row.subject, row.scope and f"of {SCOPES[row.scope]}", limit)))


@dataclass(frozen=True)
class _Editor:
    """`before` is the entry as it is now, and `base` the stamp of the one that was first shown."""

    visit: Visit
    entries: Entries
    name: str
    before: Form
    form: Form
    base: str
    since: str

    @classmethod
    def of(cls, visit: Visit) -> "_Editor":
        section, name = visit.choice("section", INPUTS), visit.asked("name") or ""
        entries = _entries(visit)
        if name and name not in entries[section]:
            raise Refusal(404, f'there is no "{name}" under {section}.')
        form = Form.of(section, entries[section].get(name))
        [last] = visit.rows("select max(usage_date) as day from rpt_usage_daily")
        since = str(last["day"] - timedelta(days=_BACKTEST_DAYS)) if last["day"] else ""
        return cls(visit, entries, name, form, form, form.stamp, since)

    @property
    def is_new(self) -> bool:
        return not self.visit.asked("name")

    def draft(self, is_removal: bool) -> editing.Draft:
        section = self.form.section
        if self.base != self.before.stamp:
            raise RuleError("someone has changed this rule since you opened it. Open it again.")
        if self.is_new and self.name in self.entries[section]:
            raise RuleError(f'"{self.name}" is under {section} already. Choose another name.')
        if not self.name:
            raise RuleError("it has no name. Give one of small letters, digits and _.")
        if self.form == self.before and not is_removal:
            raise RuleError("nothing is changed yet.")
        named = list(self.entries["ensembles"])
        # With a value, a name means the metric, tag or indicator of that name, if there is one.
        taken = {*known_facts(), *self.entries["tags"], *self.entries["indicators"]}
        negatable = {*named, *self.entries["ranges"]} - taken
        change = None if is_removal else self.form.change_from(self.before, named, negatable)
        return editing.draft(self.visit.lake, section, self.name, change)

    def first_day(self) -> date | None:
        try:
            return date.fromisoformat(self.since) if self.since else None
        except ValueError:
            raise RuleError(f'"{self.since}" is not a day. Write it as 2025-01-31.') from None

    def page(self, *above: Section, status: int = 200) -> Page:
        section, lake = self.form.section, self.visit.lake
        is_own = self.name in (editing.own_entries(lake).get(section) or ())
        is_shipped = self.name in read_layers([]).sections[section]
        names = {*known_facts(), *(n for s in INPUTS if s != "thresholds" for n in self.entries[s])}
        values = {
            "editor": self,
            "address": address("rule", section=section, name=self.visit.asked("name")),
            "inputs": INPUTS[section],
            "blank": Condition(),
            "comparisons": COMPARISONS,
            "scopes": SCOPES,
            "subjects": sorted(names - {*self.entries["inferences"], *self.entries["exemptions"]}),
            "thresholds": [f"${name}" for name in self.entries["thresholds"]],
            "removal": is_own
            and not self.is_new
            and ("Go back to the shipped one" if is_shipped else "Remove it"),
        }
        kind = section.removesuffix("s")
        title = f"New {kind}" if self.is_new else f"{kind.capitalize()} {self.name}"
        form = Section("Rule" * bool(above), [Included("rule_form.html", values)])
        return Page(title, [Link("All rules", "rules")], [*above, form], status)


def show(visit: Visit) -> Page:
    return _Editor.of(visit).page()


def submit(visit: Visit, sent: Submitted) -> Page:
    """`save` holds the stamp of the draft that was backtested, and only that draft is saved."""
    editor = _Editor.of(visit)
    editor = replace(
        editor,
        name=editor.name or first(sent, "new_name"),
        form=Form.read(editor.form.section, sent),
        base=first(sent, "base"),
        since=first(sent, "since"),
    )
    step, _, stamp = (first(sent, "save") or first(sent, "try")).partition(" ")
    try:
        draft = editor.draft(is_removal=step == "removal")
        if stamp == draft.stamp:
            return _save(editor, draft)
        results = trial(
            visit.lake, draft.rules, (editor.form.section, editor.name), editor.first_day()
        )
    except JoblakeError as error:
        problem = Finding("Nothing was changed", str(error), None, "serious")
        return editor.page(Section("", [problem]), status=422)
    except (OSError, duckdb.Error) as error:
        problem = Finding("That failed", f"{error}. Mend that and try again.", None, "serious")
        return editor.page(Section("", [problem]), status=503)
    if stamp:
        text = "The form or the file changed after the backtest. This is a new one."
        results.insert(0, Finding("Not saved yet", text, None, "serious"))
    button = Included("save_button.html", {"value": f"{step} {draft.stamp}"})
    return editor.page(
        Section("Backtest", results), Section("Change", [_difference(draft), button])
    )


def _difference(draft: editing.Draft) -> Code:
    texts = draft.replaced_text.splitlines(), draft.text.splitlines()
    return Code("\n".join(difflib.unified_diff(*texts, RULES_NAME, "with the change", lineterm="")))


def _save(editor: _Editor, draft: editing.Draft) -> Page:
    visit = editor.visit
    kept = editing.save(visit.lake, draft, visit.viewer.login or getpass.getuser())
    text = "The watch goes by it from its next pass, and the next run reclassifies all history."
    blocks: list[Block] = [
        Finding(f"{RULES_NAME} is saved", text, None, "none"),
        _difference(draft),
    ]
    blocks += [Note(f"The version before is kept as {kept}")] if kept else []
    return Page(f"Saved {editor.name}", [Link("All rules", "rules")], [Section("", blocks)])
