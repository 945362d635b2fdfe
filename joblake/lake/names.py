"""Finds an erased person's names in text, and tells them from other people's that look alike.

A name is kept as a salted hash of its words. A token is a run of words that are joined by dots,
dashes or underscores: `li-wei` is one token, and is not the login `li`.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from functools import lru_cache

Hash = Callable[[str], str]

TOKEN = re.compile(r"[^\W_](?:[\w.-]*[^\W_])?")

_WORD = re.compile(r"[^\W_]+")
_LONGEST_GAP = 2
# These say what kind of file it is, which the catalogue of applications may need.
_EXTENSIONS = re.compile(r"(?:\.(?:py|sh|R|jl|sif|txt|csv|json|log|out|gz))+$")
_HOME = re.compile(r"(?:~|/(?:home\w*|users?|u|scratch\w*)/)$", re.IGNORECASE)
_LONGEST_FOLDER = 256
_BETWEEN_PEOPLE = re.compile(r"([()<>\[\];|/&]| and )")
_TITLES = re.compile(r"^(?:(?:dr|prof|professor|mr|mrs|ms)(?:\.\s*|\s+))+", re.IGNORECASE)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def hasher(salt: str) -> Hash:
    key = bytes.fromhex(salt)

    @lru_cache(maxsize=2**16)
    def hashed(text: str) -> str:
        content = text.encode(errors="surrogatepass")
        return hashlib.blake2b(content, digest_size=12, salt=key).hexdigest()

    return hashed


@dataclass(frozen=True)
class HiddenName:
    """Hashes of the name as it is, of its words, and of the first of those.

    One that `is_full` has a space. Unlike a login or an address, it passes to nobody else.
    """

    exact: str
    words: str
    first_word: str
    word_count: int
    is_full: bool = False

    @classmethod
    def of(cls, name: str, hashed: Hash) -> "HiddenName":
        words, name = words_of(name), name.strip().lower()
        return cls(hashed(name), hashed(" ".join(words)), hashed(words[0]), len(words), " " in name)


@dataclass(frozen=True)
class Erasure:
    """Until it `is_finished`, some files have the names. The lists are of hashes, but the last.

    `user_ids` are of CLUSTER:UID, and `folders` of the paths of their own. `accounts` are named
    after them; an older record has none, and took every such account for theirs. `others` are
    other people's logins and shared accounts that have one of the names as a word.
    `later_seconds` are the dates of their records that lay in the future at the erasure.
    """

    alias: str
    erased_at: str
    names: list[HiddenName]
    user_ids: list[str] = field(default_factory=list)
    is_finished: bool = False
    is_everywhere: bool = False
    is_reused: bool = False
    accounts: list[str] | None = None
    folders: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    later_seconds: list[int] = field(default_factory=list)


class Reach(Enum):
    """Where in a text a login is taken for theirs. Their full names and accounts always are."""

    OWN = auto()  # In any token.
    LINE = auto()  # As a whole token.
    OTHERS = auto()  # As the name of their folder.
    NONE = auto()  # The login has passed to someone else.


class Person:
    """An erasure at work. Its sets grow as it learns from their records."""

    def __init__(self, erasure: Erasure, hashed: Hash) -> None:
        self._erasure, self.hash, self.alias = erasure, hashed, erasure.alias
        self.erased_second = datetime.fromisoformat(erasure.erased_at).timestamp()
        self.is_finished, self.is_reused = erasure.is_finished, erasure.is_reused
        self.is_everywhere, self.takes_all_accounts = (
            erasure.is_everywhere,
            erasure.accounts is None,
        )
        self.user_ids, self.later_seconds = set(erasure.user_ids), set(erasure.later_seconds)
        self.accounts, self.others = set(erasure.accounts or ()), set(erasure.others)
        self.folders = set(erasure.folders)
        self._by_exact = {name.exact: name for name in erasure.names}
        self._by_words = {name.words: name for name in erasure.names}
        self._first_words = {name.first_word for name in erasure.names}
        self._word_counts = sorted({name.word_count for name in erasure.names}, reverse=True)

    def record(self) -> Erasure:
        return replace(
            self._erasure,
            user_ids=sorted(self.user_ids),
            is_reused=self.is_reused,
            accounts=None if self.takes_all_accounts else sorted(self.accounts),
            folders=sorted(self.folders),
            others=sorted(self.others),
            later_seconds=sorted(self.later_seconds),
        )

    def is_login(self, value: str) -> bool:
        return self.hash(value.strip().lower()) in self._by_exact

    def people(self, value: str, is_reused: bool = False) -> str:
        """For a cell that names people, each of whom must match whole: Wei Li is not li."""

        def is_name(text: str, is_part: bool) -> bool:
            name = self._name_spelt(text)
            if name is None or (is_reused and not name.is_full):
                return False
            # As in "Smith, Ann" and "Prof. Li".
            return not (is_part and name.word_count == 1 and not text.islower())

        def entry(text: str, is_part: bool = False) -> str:
            for name, is_titled in ((text.strip(), False), (_TITLES.sub("", text.strip()), True)):
                if is_name(name, is_part or is_titled):
                    return self.alias.join(text.rsplit(name, 1))
            pieces = text.split(",")
            return ",".join(entry(own, ", " in text) for own in pieces) if pieces[1:] else text

        return "".join(map(entry, _BETWEEN_PEOPLE.split(value)))

    def _name_spelt(self, text: str) -> HiddenName | None:
        """Also as "Lee, Ann". But `ann_lee` is another login, and `ann,lee` are two."""
        if name := self._by_exact.get(self.hash(text.lower())):
            return name
        if " " not in text and ("," not in text or text.islower()):
            return None
        last, _, first = text.partition(",")
        spellings = (self.hash(" ".join(words_of(one))) for one in (text, f"{first} {last}"))
        found = (self._by_words[one] for one in spellings if one in self._by_words)
        return next((name for name in found if name.word_count > 1), None)

    def text(self, value: str, reach: Reach) -> str:
        """A token with more than the name goes whole, since the rest would give the name away.

        It gets a code after the alias, so that different accounts and jobs stay different.
        """
        pieces, reached = [], 0
        for start, end, (first, last), name in self.matches(value):
            token, stem = value[start:end], _EXTENSIONS.sub("", value[start:end])
            is_whole = first == start and last >= start + len(stem)
            is_alone = is_whole and (name.word_count == 1 or not TOKEN.fullmatch(token))
            if (hashed := self.hash(token.lower())) in self.others:
                continue
            if hashed in self.accounts and not is_alone:
                is_theirs = True
            elif reach is Reach.NONE:
                is_theirs = is_whole and name.is_full
            elif reach is Reach.OTHERS and name.word_count == 1:
                is_theirs = is_whole and self._is_folder(value, start, end)
            else:
                is_theirs = is_whole or reach is Reach.OWN
            if is_theirs and (is_alone or self.takes_all_accounts):
                pieces += [value[reached:first], self.alias]
                reached = last
            elif is_theirs:
                pieces += [value[reached:start], f"{self.alias}-{hashed[:6]}"]
                reached = max(start + len(stem), last)
        return "".join([*pieces, value[reached:]])

    def matches(self, value: str) -> Iterator[tuple[int, int, tuple[int, int], HiddenName]]:
        """Where the tokens that hold a name begin and end, and where in them the name does."""
        words = [(w, t) for t in TOKEN.finditer(value) for w in _WORD.finditer(value, *t.span())]
        reached = 0
        for at, (word, token) in enumerate(words):
            # A bare number is someone's only where a login stands.
            is_first = self.hash(word[0].lower()) in self._first_words and not word[0].isdigit()
            if word.start() < reached or not is_first:
                continue
            for run in (words[at : at + count] for count in self._word_counts):
                name = self._by_words.get(self.hash(" ".join(w[0].lower() for w, _ in run)))
                gaps = (b.start() - a.end() for (a, _), (b, _) in zip(run, run[1:], strict=False))  # noqa: RUF007
                if name and max(gaps, default=0) <= _LONGEST_GAP:
                    span, end = (word.start(), run[-1][0].end()), run[-1][1].end()
                    # An older erasure replaces each name in a token, and not the token.
                    reached = span[1] if self.takes_all_accounts else end
                    yield token.start(), end, span, name
                    break

    def _is_folder(self, value: str, start: int, end: int) -> bool:
        is_home = _HOME.search(value, max(start - _LONGEST_FOLDER, 0), start)
        return bool(is_home) or self.hash(path_up_to(value, end)) in self.folders


def path_up_to(value: str, end: int) -> str:
    """The path that ends there, in a text that may be a command."""
    return re.split(r"""[\s=:,;'"]""", value[max(end - _LONGEST_FOLDER, 0) : end])[-1]
