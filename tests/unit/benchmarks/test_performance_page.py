"""`python -m benchmarks` rewrites the parts of the page that it measured, and no others."""

import subprocess
import sys

from tests.support.site import CHECKOUT

PAGE = """# Figures

<!-- benchmark: spool --files 3 --rounds 1 -->
Old spool.
<!-- end -->

<!-- benchmark: spool --no-such-option -->
Old failure.
<!-- end -->

<!-- benchmark: demo -->
Old demo.
<!-- end -->
"""


def measure(page, name):
    command = [sys.executable, "-m", "benchmarks", name, "--page", page]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)


def test_a_result_replaces_its_part_and_a_failure_keeps_it(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE)
    assert "no benchmark 'spoo'" in measure(page, "spoo").stderr
    done = measure(page, "spool")
    assert done.returncode == 1 and "earlier figures: spool --no-such-option" in done.stderr
    (before, after), text = PAGE.split("Old spool."), page.read_text()
    assert text.startswith(f"{before}`joblake ingest` takes") and text.endswith(f"</sub>{after}")
    assert "for 3 of the epilog's reports" in text
