"""Who has been erased, and what the lake remembers of them to know them again: salted hashes."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.names import Erasure, HiddenName, Person, Reach, hasher

ALIAS_PREFIX = "erased-"


def is_alias(name: str) -> bool:
    return bool(re.fullmatch(rf"{ALIAS_PREFIX}[0-9a-f]{{12}}", name))


def erasures_path(lake_root: Path) -> Path:
    return lake_root / "raw" / "erasures.json"


class Erasures:
    """`people` are in the order of their erasure, so of a login's holders the first comes first."""

    def __init__(self, salt: str, people: Sequence[Erasure]) -> None:
        self.salt, self._hash = salt, hasher(salt)
        self.people = sorted(people, key=lambda erasure: erasure.erased_at)
        self._first_words = {name.first_word for one in people for name in one.names}
        self._persons = self.persons()

    @classmethod
    def read(cls, lake_root: Path) -> "Erasures":
        path = erasures_path(lake_root)
        try:
            record = json.loads(path.read_bytes())
            people = [
                Erasure(**person | {"names": [HiddenName(**name) for name in person["names"]]})
                for person in record["people"]
            ]
            return cls(record["salt"], people)
        except FileNotFoundError:
            return cls(secrets.token_hex(16), [])
        except (ValueError, KeyError, TypeError):
            raise JoblakeError(f"{path} is damaged. Restore it from a backup.") from None

    def write(self, lake_root: Path) -> None:
        """The caller holds the commit lock."""
        record = {"salt": self.salt, "people": list(map(asdict, self.people))}
        durable.write_text(erasures_path(lake_root), json.dumps(record, indent=1))

    @property
    def unfinished(self) -> list[Erasure]:
        return [person for person in self.people if not person.is_finished]

    def persons(self) -> list[Person]:
        """New ones, which can learn without changing this."""
        return [Person(erasure, self._hash) for erasure in self.people]

    def begun(self, names: Sequence[str], is_everywhere: bool = False) -> Erasure:
        """The first name is the login. Someone who was erased before keeps their alias."""
        hidden = [HiddenName.of(name, self._hash) for name in names]
        known = Erasure(
            ALIAS_PREFIX + secrets.token_hex(6), datetime.now(UTC).isoformat(), [], accounts=[]
        )
        for one in self.people:
            # A login that has a new holder means them.
            is_meant = hidden[0].is_full or not (one.is_reused and one.is_finished)
            if is_meant and hidden[0].exact in {name.exact for name in one.names}:
                known = one
        return replace(
            known,
            names=list(dict.fromkeys([*known.names, *hidden])),
            is_everywhere=known.is_everywhere or is_everywhere,
            # They are learnt again, and one of them may be among the names by now.
            others=[],
            is_finished=False,
        )

    def including(self, *people: Erasure) -> "Erasures":
        aliases = {person.alias for person in people}
        return Erasures(self.salt, [*(p for p in self.people if p.alias not in aliases), *people])

    def begins_a_name(self, word: str) -> bool:
        return self._hash(word.lower()) in self._first_words

    def text(self, value: str) -> str:
        """For a file's name or a message, which belong to nobody in particular."""
        for person in self._persons:
            value = person.text(value, Reach.OWN)
        return value

    def line(self, value: str) -> str:
        """For a line of input that was not parsed. It is theirs if a name stands alone in it."""
        for person in self._persons:
            if person.text(value, Reach.LINE) != value:
                value = person.text(value, Reach.OWN)
        return value
