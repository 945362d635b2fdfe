"""Tells input that may hold XALT's environments or arguments, even if no reader can read it."""

import re

_SIGNS = re.compile(
    rb'XALT_LOGGING|"(?:userD?T|envT|cmdlineA)\\?"|LOADEDMODULES|env_value|env_blob|run_uuid'
)
# A row of join_run_env without its header: three keys and a value, or a run, a name and a value.
_VARIABLE = re.compile(
    rb'"?\d{1,9}"?([\t,])(?:(?:"?\d+"?\1){2}(?:"?[\d-]{10}"?\1)?|"?[A-Z_][A-Z\d_]*"?\1)'
    rb'(?=.*[A-Za-z])(?:".*"|(?:(?!\1).)*)(?:\n|$)'
)


def may_hold_secrets(head: bytes) -> bool:
    return bool(_SIGNS.search(head) or _VARIABLE.match(head[:16_384]))
