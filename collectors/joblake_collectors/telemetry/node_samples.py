"""The files of joblake's own sampler: one of cards and one of jobs."""

from collections.abc import Iterator

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.telemetry.catalogue import normal, vocabulary
from joblake_collectors.telemetry.columns import Layout
from joblake_collectors.telemetry.delimited import Dialect, find_header, read_delimited


def _is_header(cells: list[str]) -> bool:
    names = set(map(normal, cells))
    has_metric = bool(names & {"memory_activity_percent", "measured_by"})
    return has_metric and {"time", "node", "job_id_raw"} <= names


def recognises(head: bytes, options: ReadOptions) -> bool:
    start = head[:4096].lower().replace(b" ", b"_")
    return b"job_id_raw" in start and bool(find_header(head, _is_header))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    if not (header := find_header(source.head(), _is_header)):
        raise UnreadableFileError("it lacks the node sampler's header. Leave out --format.")
    names = vocabulary("joblake-node", options.mapping)
    dialect = Dialect(_is_header, lambda c: Layout(c, names, options, source.bookmark), True)
    yield from read_delimited(source, dialect, header)


READER = Reader("node-samples", recognises, read, gives_samples=True)
