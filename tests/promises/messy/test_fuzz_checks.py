"""The fuzzer's own checks can fail."""

from dataclasses import replace

import pytest

from fuzz.targets import SAMPLES, check_blocks_change_nothing, check_nothing_is_lost


def test_a_lost_record_and_a_changed_row_are_noticed(read, tmp_path):
    content = SAMPLES["mapping.csv"].read_bytes()
    clean = read("mapping.csv", content)
    check_nothing_is_lost("mapping.csv", content, clean, clean)
    check_blocks_change_nothing("mapping.csv", content, clean, tmp_path)

    short = replace(clean, rows=clean.rows[1:], seen_count=2)
    with pytest.raises(AssertionError, match="gone without a word"):
        check_nothing_is_lost("mapping.csv", content, clean, short)
    with pytest.raises(AssertionError, match="the rows differ"):
        check_blocks_change_nothing("mapping.csv", content, short, tmp_path)
