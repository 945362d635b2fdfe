"""Bytes become text."""

from joblake_collectors.core.text import decode, decode_file


def test_a_name_in_windows_1252_leaves_those_in_utf8_as_they_are():
    mixed = "1|Björn\n".encode() + "2|café €\n".encode("cp1252")
    assert decode(mixed) == decode_file(mixed) == "1|Björn\n2|café €\n"
