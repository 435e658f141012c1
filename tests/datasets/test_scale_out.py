"""However a job is spread out or disturbed, it ends with the files of an undisturbed one."""

import errno
import json
import multiprocessing
import os
import pickle
import random
import resource
import signal
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import torch

from procam import ProcamError, Setup
from procam.datasets.generate import generate
from procam.datasets.integrity import check_files
from procam.datasets.manifest import Manifest
from procam.datasets.options import GenerateOptions
from procam.datasets.reader import Dataset
from procam.workers import Shard, Workers, run_jobs

OPTIONS = GenerateOptions(train=5, validation=1, test=1, trace={"quality": 0.05})
HERE = Workers(1)
PATIENCE_S = 300

# It refuses any address but the loopback one, and keeps Dask from looking for this machine's.
DASK = """
import runpy, sys

def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        assert arguments[1][0] in ("127.0.0.1", "::1"), arguments[1]

sys.addaudithook(loopback_only)
from distributed.comm.inproc import global_manager
global_manager._ip = "127.0.0.1"
runpy.run_module("distributed.cli.dask_" + sys.argv.pop(1), run_name="__main__")
"""


def wall(number, width_px=24, height_px=16, look_at_m=(0, 0, 0), panel_px=(16, 12)):
    projector = {"fov_x_deg": 26, "position_m": (0.3, 0.1, 3), "look_at_m": look_at_m}
    camera = {"fov_x_deg": 30, "position_m": (-0.2, 0, 3), "look_at_m": (0, 0, 0)}
    camera |= {"full_well_e": 5000, "response": {"gamma": 2.2}}
    material = {"albedo": (0.3 + number / 20, 0.6, 0.5)}
    return Setup(
        projector={"width_px": panel_px[0], "height_px": panel_px[1]} | projector,
        camera={"width_px": width_px, "height_px": height_px} | camera,
        objects=[{"shape": "rectangle", "size_m": (3, 3), "material": material}],
    )


SETUPS = {f"wall-{number}": wall(number) for number in range(8)}


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def states(folder):
    return [state.state for state in Manifest.read(folder).setups.values()]


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    generate(SETUPS, folder, OPTIONS, workers=HERE)
    return contents(folder)


@pytest.fixture
def start():
    """Starts a job in a process of its own, forked from one that has done the slow imports."""
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["procam.datasets.generate"])

    def start(out, workers=HERE):
        job = context.Process(
            target=generate, args=(SETUPS, out, OPTIONS), kwargs={"workers": workers}
        )
        started.append(job)
        job.start()
        return job

    yield start
    for job in started:
        job.kill()


def exit_codes(jobs):
    for job in jobs:
        job.join(PATIENCE_S)
    return [job.exitcode for job in jobs]


def test_killed_ten_times_at_random_moments(undisturbed, start, tmp_path):
    def listing():
        return [sorted(folders + files) for _, folders, files in os.walk(out)]

    rng, kills, out = random.Random(0), 0, tmp_path / "0"
    while kills < 10:
        job = start(out)
        # Moments are counted in changes to the folder, so that they fall where work is at stake.
        for _ in range(rng.randint(1, 12)):
            until(lambda seen=listing(), job=job: listing() != seen or not job.is_alive())  # noqa: B008
        time.sleep(rng.uniform(0, 0.003))
        job.kill()
        if exit_codes([job]) == [0]:  # It was too quick.
            assert contents(out) == undisturbed
            out = tmp_path / f"{out.name}0"
            continue
        assert job.exitcode == -9
        kills += 1
        if (out / "manifest.json").exists():
            faults = {found.fault for found in check_files(out)}
            assert faults <= {"", "missing: not made yet"}

    generate(SETUPS, out, OPTIONS, workers=HERE)

    assert contents(out) == undisturbed


def test_two_workers_end_with_their_parent_and_the_rerun_is_as_from_one(undisturbed, tmp_path):
    (tmp_path / "job").write_bytes(pickle.dumps((SETUPS, tmp_path / "out", OPTIONS)))
    # As users write scripts: without a guard for __main__.
    (tmp_path / "script.py").write_text(
        "import pickle, time\n"
        "from procam.datasets.generate import generate\n"
        "from procam.workers import Workers\n"
        "def progress(label, done, total):\n"
        "    if label == 'setups' and done == 2:\n"
        "        print('midway', flush=True)\n"
        "        time.sleep(600)\n"
        "print('began', flush=True)\n"
        "generate(*pickle.load(open('job', 'rb')), progress, workers=Workers(2))\n"
    )
    command = [sys.executable, "script.py"]
    with psutil.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as parent:
        try:
            said = [parent.stdout.readline(), parent.stdout.readline()]
            children = parent.children(recursive=True)
            workers = [child for child in children if "popen_loky" in " ".join(child.cmdline())]
        finally:
            parent.kill()

    assert (said, len(workers)) == (["began\n", "midway\n"], 2)
    until(lambda: not any(map(is_alive, children)))
    assert 2 <= states(tmp_path / "out").count("complete") < len(SETUPS)
    generate(SETUPS, tmp_path / "out", OPTIONS, workers=Workers(2))
    assert contents(tmp_path / "out") == undisturbed


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_three_shards_at_once(undisturbed, start, tmp_path):
    jobs = [start(tmp_path, Workers(1, Shard(number, 3))) for number in (1, 2, 3)]

    assert exit_codes(jobs) == [0, 0, 0]
    assert contents(tmp_path) == undisturbed


def test_two_runs_on_one_folder(undisturbed, start, tmp_path):
    assert exit_codes([start(tmp_path), start(tmp_path)]) == [0, 0]
    assert contents(tmp_path) == undisturbed


def test_a_second_run_does_what_the_first_is_not_at_but_no_other_job(undisturbed, tmp_path):
    traced, others = [], list(SETUPS)[1:]

    def meanwhile(label, done, total):
        if label.endswith("Tracing") and done == total:
            traced.append(label.partition(":")[0])
        if label == "wall-0: capturing" and done == total:
            with pytest.raises(ProcamError, match="a run is making another wall-7"):
                generate(SETUPS | {"wall-7": wall(9)}, tmp_path, OPTIONS, workers=HERE)
            generate(SETUPS, tmp_path, OPTIONS, meanwhile, only=others, workers=HERE)

    generate(SETUPS, tmp_path, OPTIONS, meanwhile, workers=HERE)

    assert traced == list(SETUPS)
    assert contents(tmp_path) == undisturbed


@pytest.fixture
def dask(tmp_path, monkeypatch):
    """The file of a running scheduler, and a function that starts a worker for it."""
    inproc = pytest.importorskip("distributed.comm.inproc")
    monkeypatch.setattr(inproc.global_manager, "_ip", "127.0.0.1")
    address, started = tmp_path / "scheduler.json", []
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", str(address)]

    def start(*role):
        # -P, or a stale egg-info in the checkout would give the workers another version.
        started.append(psutil.Popen([sys.executable, "-Pc", DASK, *map(str, role), *common]))
        return started[-1]

    def worker(threads=1):
        return start("worker", "--no-nanny", "--nthreads", threads, "--local-directory", tmp_path)

    # A job that hangs then ends with an error.
    watchdog = threading.Timer(PATIENCE_S, start("scheduler", "--port", 0).kill)
    watchdog.start()
    yield str(address), worker
    watchdog.cancel()
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def joined(workers):
    until(lambda: all(len(process.net_connections()) > 2 for process in workers))
    return workers


def test_dask_with_a_worker_killed_midway(undisturbed, dask, tmp_path):
    (scheduler, worker), out, killed = dask, tmp_path / "out", []
    workers = joined([worker(), worker()])

    def holds_a_setup(process):
        return any(f"{out}/setups/." in file.path for file in process.open_files())

    def kill_one_later(label, done, total):
        if label.endswith(("Tracing", "capturing")) and "complete" in states(out) and not killed:
            for process in filter(holds_a_setup, workers):
                killed.append(process)
                return process.kill()

    generate(SETUPS, out, OPTIONS, kill_one_later, workers=Workers(scheduler=scheduler))

    assert [process.poll() for process in workers].count(-9) == 1
    assert contents(out) == undisturbed


def test_dask_waits_out_its_only_workers_death_and_runs_one_job_at_a_time(dask):
    scheduler, worker = dask
    (first,), later = joined([worker()]), []
    doomed = first.pid

    def work(job, device, progress):
        if os.getpid() == doomed:
            os.kill(doomed, signal.SIGKILL)
        began = time.time()
        time.sleep(1.5)  # Long enough for the next job to be sent.
        return began, time.time()

    def replace_it(label, done, total):
        if first.poll() is not None and not later:
            later.append(worker(threads=2))

    results = run_jobs(work, [1, 2], Workers(scheduler=scheduler), progress=replace_it)
    with closing(results):
        earlier, following = sorted(span for _, span in results)

    assert earlier[1] <= following[0]


def test_a_full_disk_ends_the_run_and_loses_nothing(tmp_path):
    setups = {"small": wall(0), "large": wall(1, 64, 48), "last": wall(2)}
    whole = generate(setups, tmp_path / "whole", OPTIONS, workers=HERE)
    limits, out = resource.getrlimit(resource.RLIMIT_FSIZE), tmp_path / "out"
    # A limit on each file's size stands in for the disk's.
    resource.setrlimit(resource.RLIMIT_FSIZE, (whole["large"].path.stat().st_size - 1, limits[1]))
    try:
        with pytest.raises(OSError, match=r"setups/large\.h5") as raised:
            generate(setups, out, OPTIONS, workers=HERE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert raised.value.errno == errno.EFBIG
    assert states(out) == ["complete", "pending", "pending"]
    generate(setups, out, OPTIONS, workers=HERE)
    assert contents(out) == contents(whole.folder)


def test_setups_outlive_a_manifest_that_cannot_be_written(undisturbed, tmp_path, monkeypatch):
    def fill_the_disk(label, done, total):
        def refuse(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        if label == "wall-0: capturing":
            monkeypatch.setattr(Manifest, "write", refuse)

    with pytest.raises(OSError, match="No space"):
        generate(SETUPS, tmp_path, OPTIONS, fill_the_disk, workers=HERE)
    monkeypatch.undo()
    labels = []

    generate(SETUPS, tmp_path, OPTIONS, lambda label, *_: labels.append(label), workers=HERE)

    assert "wall-0: Tracing" not in labels
    assert contents(tmp_path) == undisturbed


def test_more_setups_extend_a_dataset_without_a_manifest_for_each(
    undisturbed, tmp_path, monkeypatch
):
    generate(dict(list(SETUPS.items())[:2]), tmp_path, OPTIONS, workers=HERE)
    made_ns = (tmp_path / "setups/wall-1.h5").stat().st_mtime_ns
    write, writes = Manifest.write, []
    monkeypatch.setattr(Manifest, "write", lambda *given: writes.append(write(*given)))
    monkeypatch.setattr("procam.datasets.manifest.WRITING_SHARE", 1e-9)  # As if it were long.

    generate(SETUPS, tmp_path, OPTIONS, workers=HERE)

    assert len(writes) == 3
    assert (tmp_path / "setups/wall-1.h5").stat().st_mtime_ns == made_ns
    assert contents(tmp_path) == undisturbed


def test_a_failed_setup_is_recorded_and_the_rest_go_on(tmp_path):
    setups = {"a": wall(0), "dark": wall(1, look_at_m=(0, 0, 9)), "b": wall(2)}

    with (
        pytest.warns(UserWarning, match="dark failed"),
        pytest.raises(ProcamError, match=r"^dark: .*lights nothing.*1 of 3 setups failed"),
    ):
        generate(setups, tmp_path, OPTIONS, workers=HERE)

    recorded = json.loads((tmp_path / "manifest.json").read_text())["setups"]
    assert [entry["state"] for entry in recorded.values()] == ["complete", "failed", "complete"]
    assert "lights nothing" in recorded["dark"]["error"]
    with pytest.warns(UserWarning, match="leaving out 1 of 3 setups; dark failed"):
        assert list(Dataset.open(tmp_path)) == ["a", "b"]
    (tmp_path / "suite.json").write_text("{}")
    with pytest.raises(ProcamError, match="dark failed"):
        Dataset.open(tmp_path)


def test_the_data_does_not_depend_on_the_threads(tmp_path):
    # Large enough for torch to share an image out among its threads, and at odd places.
    setups = {"wall": wall(0, 131, 97, panel_px=(333, 251))}
    stretched = {"train": 14, "layers": True, "input_px": (40, 30)}
    options, before = GenerateOptions(**dict(OPTIONS) | stretched), torch.get_num_threads()
    try:
        for threads in (1, 7):
            torch.set_num_threads(threads)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("procam.workers.pools.usable_cores", lambda: 7)
                generate(setups, tmp_path / str(threads), options)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)

    assert contents(tmp_path / "1") == contents(tmp_path / "7")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_job_that_an_earlier_release_began_is_finished(tmp_path, release):
    with tarfile.open(Path(__file__).parent / "data/stopped-jobs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder, setup = tmp_path / release, Setup.load(tmp_path / "wall.toml")
    first = (folder / "setups/first.h5").read_bytes()
    (folder / "setups/.0123abcd.procam-partial").write_bytes(first[:1000])
    options = GenerateOptions(train=2, test=1, trace={"quality": 0.25})

    generate({"first": setup, "second": setup}, folder, options)

    old, new = (each.captures("train")[:] for each in Dataset.open(folder).values())
    assert (old - new).abs().mean() < 0.02  # They are two traces of one setup.
    assert (folder / "setups/first.h5").read_bytes() == first
    assert [found.fault for found in check_files(folder)] == [""] * 3
    assert not list(folder.rglob(".*"))
