"""The ranges of an array's tasks, such as `7_[1,3-99:2%4]`, which the marts write out."""

import re

from joblake_collectors.core import limits

_PIECE = re.compile(r"([0-9]+)(?:-([0-9]+))?(?::([0-9]+))?")


def check_size(job_id: str) -> None:
    """Raises ValueError if a task's number, or the count of them, is more than Slurm allows."""
    count, most = 0, limits.ARRAY_TASKS.most
    for piece in _PIECE.findall(job_id.partition("[")[2].partition("%")[0]):
        first, last, stride = (float(number or 0) for number in piece)
        count += int(max(min(last, most) - min(first, most), 0) / max(stride, 1)) + 1
        if max(first, last) >= most or count > most:
            raise ValueError(limits.ARRAY_TASKS.passed_by(f'the range "{job_id[:80]}"'))
