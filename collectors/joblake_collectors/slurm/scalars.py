"""Single values as Slurm's commands print them. Each raises ValueError with what it expected."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from joblake_collectors.core import limits

_UNSET = ("", "(null)", "n/a", "none", "unknown")


def text_or_none(text: str | None) -> str | None:
    return None if text is None or text.strip().lower() in _UNSET else text.strip()


def instant(name: str, text: str | None, timezone: str) -> datetime | None:
    if (text := text_or_none(text)) is None:
        return None
    try:
        if re.fullmatch(r"\d{9,10}(?:\.0+)?", text):
            return datetime.fromtimestamp(float(text), UTC)
        if re.match(r"(?:19|20)\d\d-\d\d-\d\d[T ]\d\d?:\d\d:\d\d", text):
            moment = datetime.fromisoformat(re.sub(r"[T ](\d):", r"T0\1:", text))
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone)).astimezone(UTC)
    except ValueError:
        pass
    raise ValueError(
        f'{name} is "{text}", expected a time such as 2025-09-12T14:06:12. Export again with '
        "SLURM_TIME_FORMAT=%s, and do not let a spreadsheet reformat it"
    )


def count(name: str, text: str | None) -> int | None:
    if (text := text_or_none(text)) is None:
        return None
    if not re.fullmatch(r"[0-9]{1,15}(?:\.0+)?", text):
        raise ValueError(f'{name} is "{text}", expected a whole number')
    return int(text.partition(".")[0])


def mebibytes(name: str, text: str | None) -> int | None:
    """In bytes."""
    number = count(name, text)
    if number is not None and number >= 2**40:
        raise ValueError(f'{name} is "{text}", expected a size in MiB')
    return None if number is None else number * 2**20


def id_list(name: str, text: str) -> list[int]:
    """`0-2,8` as its numbers."""
    ids: list[int] = []
    for part in filter(None, (text_or_none(text) or "").split(",")):
        ends = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", part)
        if not ends or not (span := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise ValueError(f'{name} is "{text[:80]}", expected numbers such as 0-3,8')
        if len(ids) + len(span) > limits.NODE_IDS.most:
            raise ValueError(limits.NODE_IDS.passed_by(f"{name}={text[:80]}"))
        ids += span
    return ids


def gres_entries(text: str | None) -> list[str]:
    """The items of `gpu:a100:2(IDX:0,3),shard:8`, which has commas inside its brackets too."""
    return re.findall(r"(?:[^,(]|\([^()]*\))+", text_or_none(text) or "")
