"""Reads the small files that a site's staff write in an editor or a spreadsheet."""

import tomllib
from pathlib import Path
from typing import Any

from joblake_collectors.core import limits
from joblake_collectors.core.errors import UnreadableFileError
from joblake_collectors.core.nesting import is_deeper


class SiteFileError(Exception):
    """The message names the file, the fault and the remedy."""


def site_text(path: Path) -> str:
    # Here, so that a command which reads only the settings does not wait for Arrow.
    from joblake_collectors.core.streams import Source

    try:
        return Source(path).document(limits.SITE_FILE)
    except OSError as error:
        advice = "Check the path and its permissions."
        raise SiteFileError(f"{path}: {error.strerror or error}. {advice}") from None
    except UnreadableFileError as error:
        raise SiteFileError(f"{path}: {error}") from None


def parsed_toml(path: Path, text: str, advice: str) -> dict[str, Any]:
    """`advice` says how this file's lines are written."""
    try:
        document = _toml(text)
        if not is_deeper(document, limits.SETTINGS_DEPTH.most):
            return document
    except RecursionError:
        pass
    except ValueError as error:
        raise SiteFileError(f"{path}: {error}. {advice}") from None
    raise SiteFileError(f"{path}: {limits.SETTINGS_DEPTH.passed_by('the nesting')}.")


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Only now, since in a string of a sound file a no-break space may be meant.
        pasted = text.replace("\N{NO-BREAK SPACE}", " ")
        return tomllib.loads(pasted.replace("\r\n", "\n").replace("\r", "\n"))
