import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from joblake_collectors.core.local_time import to_instants


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2025-10-26T01:00Z"),
        ("Europe/Berlin", "2025-03-30T01:00Z"),
        ("America/Santiago", "2025-04-06T03:00Z"),
        ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ],
)
def test_times_around_a_clock_change_are_right_or_doubted(zone, change):
    chance = random.Random(1)
    around = datetime.fromisoformat(change).timestamp()
    true = np.array(
        [sorted(around + chance.randint(-9000, 9000) for _ in range(4)) for _ in range(500)]
    )
    on_the_wall = np.vectorize(
        lambda time: datetime.fromtimestamp(time, ZoneInfo(zone)).replace(tzinfo=UTC).timestamp()
    )(true)
    found, doubt = to_instants(
        on_the_wall, np.ones(true.shape, bool), true[:, 3] - true[:, 2], zone
    )
    assert (np.abs(found - true).max(axis=1) <= doubt).all()
    assert (found[:, 3] - found[:, 2] == true[:, 3] - true[:, 2]).all()
    assert (doubt == 0).mean() > 0.4
