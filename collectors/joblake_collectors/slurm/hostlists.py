"""Slurm's lists of names, such as `r[1-2]n[01-02],login`, checked and written out."""

import itertools
import re

from joblake_collectors.core import limits

# For Arrow. To reach the limit a list needs a number of five digits, two brackets in one name,
# or a hundred parts.
MAY_BE_TOO_LONG = r"-0*[1-9]\d{4}|\][^,]*\[|^(?:[^,]*,){99}"

_ENTRY = re.compile(r"(?:[^,\s\[]++|\[[^\[\]]*+\])++")
_WHOLE = re.compile(r"(?:[\w.:/@+,\s-]++|\[[^\[\]]*+\])*+")
_BRACKETS = re.compile(r"\[([^\[\]]*+)\]")
_SPAN = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
# A host's name has at most this many characters.
_LONGEST_NAME = 255


def expand(hostlist: str) -> list[str]:
    """Each name once, in order. Raises ValueError."""
    if not _WHOLE.fullmatch(hostlist):
        raise ValueError(f'"{hostlist[:80]}" is not a list of names such as node[01-04,07],login1')
    check_size(hostlist)
    names: list[str] = []
    for entry in _ENTRY.findall(hostlist):
        parts = _BRACKETS.split(entry)
        if len(parts) + sum(map(len, parts[::2])) > _LONGEST_NAME:
            raise ValueError(f'"{entry[:80]}..." is longer than any name. Part names with commas')
        choices = [_numbers(part) if at % 2 else [part] for at, part in enumerate(parts)]
        names += map("".join, itertools.product(*choices))
    return list(dict.fromkeys(names))


def check_size(hostlist: str) -> None:
    """Counts the names without writing them out. Raises ValueError."""
    total, most = 0, limits.HOST_LIST.most
    for entry in _ENTRY.findall(hostlist):
        count = 1
        for spans in _BRACKETS.findall(entry):
            sizes = (int(last or first) - int(first) + 1 for first, last in _SPAN.findall(spans))
            count = min(count * max(sum(max(size, 1) for size in sizes), 1), most + 1)
        if (total := total + count) > most:
            raise ValueError(limits.HOST_LIST.passed_by(f'the list "{hostlist[:80]}"'))


def _numbers(spans: str) -> list[str]:
    numbers: list[str] = []
    for span in spans.split(","):
        match = _SPAN.fullmatch(span.strip())
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(f'"{span}" in [{spans[:80]}] is not a number or a range such as 01-04')
        first, last = int(match[1]), int(match[2] or match[1])
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers
