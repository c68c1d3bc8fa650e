"""What a call or a program costs, in processor time and peak memory. Linux only."""

import ctypes
import gc
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None
    score: float | None = None
    scaled: bool = False
    """Whether the time was scaled up from a sample."""

    def times(self, factor):
        return Cost(self.seconds * factor, None, scaled=True)

    def __str__(self):
        size, unit = next(u for u in [(1, "s"), (1e-3, "ms"), (0, "µs")] if self.seconds >= u[0])
        text = f"{'≈' * self.scaled}{float(f'{self.seconds / (size or 1e-6):.2g}'):g} {unit}"
        text += f", {self.megabytes:,.0f} MB" if (self.megabytes or 0) >= 1 else ""
        return text if self.score is None else f"{text} ({self.score:.3f})"


def of_call(call, judge=None):
    """The least time of the calls that fit in half a second, and the most memory that one adds.

    The resident set, unlike tracemalloc, also sees what compiled code allocates.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times, deadline = _peak(), [], time.process_time() + 0.5
    while time.process_time() < deadline:
        started = time.process_time()
        result = call()
        times.append(time.process_time() - started)
        if len(times) == 1:
            added = _peak() - before
    return Cost(min(times), added, judge and judge(result))


def of_program(*command, wall=False):
    """From start to exit, with the memory of its largest process. Needs GNU time."""
    timed = ["/usr/bin/time", "-f", "%e %U %S %M", *map(str, command)]
    process = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    elapsed, user, system, kilobytes = map(float, process.stderr.splitlines()[-1].split())
    return Cost(elapsed if wall else user + system, kilobytes / 1024)


def _peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
