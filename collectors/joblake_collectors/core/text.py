"""Bytes as text. The standard library tells a file's encoding from its first four bytes."""

import codecs
from json import detect_encoding

# A dump can mix encodings, since each user's terminal chooses that of their job's name. Libraries
# pick one encoding for all of a text, which would spoil every other name in it.
STRAY_BYTES = "joblake_windows_1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAY_BYTES, _as_windows_1252)


def decode(data: bytes) -> str:
    """A part of a file, in UTF-8. A byte that is not UTF-8 is read as Windows-1252."""
    return data.decode("utf-8", STRAY_BYTES)


def decode_file(content: bytes) -> str:
    """A whole file, which may also be UTF-16 or begin with a BOM."""
    return content.decode(detect_encoding(content), STRAY_BYTES)
