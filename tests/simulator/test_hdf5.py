import subprocess
import sys

import pytest

# A limit on file size stands in for a full disk. A crash would come as the child exits.
SCRIPT = """
import pathlib, resource, sys
import numpy as np
from procam.simulator.hdf5 import new_file

folder, side = pathlib.Path(sys.argv[1]), int(sys.argv[2])
for limit in (100, 3_000, 20_000, 200_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        with new_file(folder / f"{limit}.h5") as file:
            file.attrs["setup"] = "x" * 100_000
            file.create_dataset("checked", data=np.ones(500), fletcher32=True)
            stack = file.create_dataset("frames", (999, side), "u1", chunks=(1, side))
            for number in range(len(stack)):
                stack[number] = np.ones(side, "u1")
    except OSError as error:
        print(error.strerror, number < 998)
"""


@pytest.mark.parametrize(("frame_bytes", "ends_early"), [(500, False), (100_000, True)])
def test_a_full_disk_is_one_plain_error_and_no_crash(tmp_path, frame_bytes, ends_early):
    command = [sys.executable, "-c", SCRIPT, tmp_path, str(frame_bytes)]

    run = subprocess.run(command, capture_output=True, text=True)

    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.splitlines() == [f"File too large {ends_early}"] * 4
