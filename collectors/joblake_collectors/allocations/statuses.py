"""What an allocation's status means for its hours."""

import re

_NOT_GRANTED = set(
    """denied declined rejected refused cancelled canceled withdrawn unapproved unfunded
    pending requested submitted draft proposed applied awaiting waiting waitlisted""".split()
)
_UNDECIDED = re.compile(
    r"(?:under|in|needs) review|not (?:yet )?(?:approved|awarded|granted|funded)"
    r"|(?:request|application|proposal|approval) (?:denied|declined|rejected|pending)"
)
_GRANTED = set("active approved awarded granted new current open ongoing extended ok".split())
_CLOSED = set("expired revoked closed ended archived inactive finished completed".split())
# In a sheet, "New" may as well be the opposite of "Renewal".
_BEFORE_ACTIVE_IN_COLDFRONT = {"new", "paid", "unpaid", "payment", "approved"}


def standing_of(status: str | None, origin: str) -> str:
    """granted, closed or not_granted."""
    text = (status or "").lower()
    word = _first_word(text)
    if "renew" in text and word not in _CLOSED:
        return "granted"  # What is pending or denied is the next period.
    if word in _NOT_GRANTED or _UNDECIDED.match(text):
        return "not_granted"
    if origin == "coldfront" and word in _BEFORE_ACTIVE_IN_COLDFRONT:
        return "not_granted"
    return "closed" if word in _CLOSED else "granted"


def is_taken_as_granted(status: str | None) -> bool:
    """Whether it counts only because nothing says that it does not."""
    word = _first_word((status or "").lower())
    return bool(word) and word not in _GRANTED and standing_of(status, "sheet") == "granted"


def _first_word(text: str) -> str:
    return next(iter(re.findall(r"\w+", text)), "")
