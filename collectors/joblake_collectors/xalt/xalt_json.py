"""XALT's run, link and pkg files: one record, or several that someone has joined."""

import re
from collections.abc import Iterator

from joblake_collectors.core.json_stream import BrokenJsonError, JsonStream
from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.xalt.records import Rows, has_wrong_checksum

_KEYS = re.compile(rb'(?<!\\)"(?:userD?T|cmdlineA|resultT|linkA|xalt_run_uuid)"\s*:')


def recognises(head: bytes, options: ReadOptions) -> bool:
    return head.lstrip()[:1] in (b"{", b"[") and bool(_KEYS.search(head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    rows, stream = Rows(options.cluster), JsonStream(source)
    try:
        while opening := stream.peek():
            line_number = stream.line_number
            records = stream.items() if opening == "[" else [(line_number, *stream.value())]
            for line_number, record, text in records:
                rows.add_record(line_number, record, has_wrong_checksum(text.encode()))
                if rows.is_full:
                    yield rows.take()
    except BrokenJsonError as error:
        raise UnreadableFileError(f"{error}. If it was cut short, copy it again.") from None
    yield rows.take()


READER = Reader("xalt-json", recognises, read)
