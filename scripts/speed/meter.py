"""Run a command, and write its time and peak memory: ``python meter.py REPORT COMMAND...``

It is a small process of its own, since a child starts with its parent's peak on its account.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_EVERY_S = 0.2


def main(report: str, *command: str) -> int:
    family_bytes = [0]

    def watch_family() -> None:
        while True:
            time.sleep(SAMPLE_EVERY_S)
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                family_bytes.append(sum(member.memory_info().rss for member in family))

    threading.Thread(target=watch_family, daemon=True).start()
    started_s = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    cost = {
        "wall_s": time.perf_counter() - started_s,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        # The kernel has one process's exact peak; only sampling gives a sum over its workers.
        "peak_bytes": max(usage.ru_maxrss * 1024, *family_bytes),
    }
    Path(report).write_text(json.dumps(cost))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
