"""Runs the evaluator on facts given outright, so that no mart is under test."""

import duckdb
import pyarrow as pa

from joblake.lake.query import fetch
from joblake.rules import queries
from joblake.rules.evaluator import Evaluator
from joblake.rules.facts import known_facts
from joblake.rules.loading import load_rules

_TYPES = {
    "flag": pa.bool_(),
    "text": pa.string(),
    "texts": pa.list_(pa.string()),
    "instant": pa.timestamp("us", "UTC"),
}


def rules_from(folder, text):
    (folder / "rules.yaml").write_text(text)
    return load_rules([folder / "rules.yaml"])


class Judged:
    def __init__(self, rules, jobs, timezone="UTC"):
        schema = {"job_key": pa.string()}
        for fact in known_facts().values():
            schema[fact.name] = _TYPES.get(fact.unit, pa.float64())
            schema |= dict.fromkeys(fact.parts.values(), pa.map_(pa.string(), pa.float64()))
        assert {name for job in jobs for name in job} <= schema.keys()
        self.evaluator = Evaluator(rules, timezone)
        self._connection = duckdb.connect(config={"threads": 1})
        self._connection.register("given", pa.Table.from_pylist(jobs, pa.schema(schema)))
        self._connection.execute("create table facts as select *, 0 as id_block from given")

    def rows(self, query):
        return fetch(self._connection, query(self.evaluator, "facts"))

    def matches(self):
        """By job, in the order shown."""
        found = {}
        for row in sorted(self.rows(queries.inferences), key=lambda row: row["priority"]):
            found.setdefault(row["job_key"], []).append(row)
        return found

    def verdicts(self):
        listed = self.evaluator.rules.inferences
        columns = ", ".join(f"{self.evaluator.verdict(one)} as {one.name}" for one in listed)
        rows = fetch(self._connection, f"select job_key, {columns} from facts")
        return {row.pop("job_key"): row for row in rows}
