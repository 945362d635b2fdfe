"""Runs the benchmarks that docs/performance.md names, and writes their results into it.

A benchmark that fails leaves its part of the page as it was.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

_PART = re.compile(r"(?ms)^<!-- benchmark: (?P<name>[^\n]+) -->\n.*?^<!-- end -->$")


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores} with {gib:.0f} GiB, on Python {sys.version_info[0]}.{sys.version_info[1]}"


def measure(page: Path, name: str) -> bool:
    """`name` is a module of this package, with its arguments. False if it failed."""
    command = f"-m benchmarks.{name}"
    print(f"python {command}", file=sys.stderr, flush=True)
    done = subprocess.run([sys.executable, *command.split()], stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    if done.returncode:
        return False
    credit = f"<sub>`python {command}`, on {machine()}</sub>"
    part = f"<!-- benchmark: {name} -->\n{done.stdout.strip()}\n\n{credit}\n<!-- end -->"
    text = page.read_text(encoding="utf-8")
    page.write_text(
        _PART.sub(lambda old: part if old["name"] == name else old[0], text), encoding="utf-8"
    )
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="As `telemetry` or 'scale jobs'. Default: all.")
    parser.add_argument("--page", type=Path, default=PAGE)
    given = parser.parse_args()
    known = [part["name"] for part in _PART.finditer(given.page.read_text(encoding="utf-8"))]
    chosen = [] if given.names else known
    for wanted in given.names:
        if not (found := [name for name in known if f"{name} ".startswith(f"{wanted} ")]):
            parser.error(f"the page has no benchmark {wanted!r}. It has: {', '.join(known)}")
        chosen += found
    if failed := [name for name in chosen if not measure(given.page, name)]:
        sys.exit(f"These failed, and keep their earlier figures: {', '.join(failed)}")


if __name__ == "__main__":
    main()
