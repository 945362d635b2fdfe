"""Holds JSON, TOML and YAML to their limits of depth, since the code that walks them recurses."""

from typing import Any

from joblake_collectors.core import limits


class NestingError(ValueError):
    def __init__(self, line_number: int, problem: str) -> None:
        super().__init__(problem)
        self.line_number = line_number


def is_deeper(value: Any, most: int) -> bool:
    level = [value]
    for _ in range(most + 1):
        if not (holders := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [item for h in holders for item in (h.values() if isinstance(h, dict) else h)]
    return True


def check_yaml(text: str, loader: Any) -> None:
    """Before it is composed. An alias counts as all that it stands for."""
    import yaml  # Here, so that no other ingest waits for it.

    anchored: dict[str, tuple[int, int]] = {}
    # The anchor, size and depth of the document, and of each collection that is still open.
    opened: list[tuple[str | None, int, int]] = [(None, 0, 0)]
    repeated, most_depth = 0, limits.SETTINGS_DEPTH.most
    for event in yaml.parse(text, loader):
        anchor, size, depth = getattr(event, "anchor", None), 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((anchor, 1, 0))
            anchored[anchor or ""], anchor = (1, most_depth), None  # So nothing can hold itself.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size, depth = opened.pop()
            depth += 1
        elif isinstance(event, yaml.AliasEvent):
            (size, depth), anchor = anchored.get(event.anchor, (0, 0)), None
            repeated += size
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value)
        if anchor:
            anchored[anchor] = (size, depth)
        opened[-1] = (opened[-1][0], opened[-1][1] + size, max(opened[-1][2], depth))
        line_number = event.start_mark.line + 1
        if len(opened) - 1 + depth > most_depth:
            raise NestingError(line_number, limits.SETTINGS_DEPTH.passed_by("the nesting"))
        if repeated > limits.YAML_ALIASES.most:
            raise NestingError(line_number, limits.YAML_ALIASES.passed_by("what aliases repeat"))
