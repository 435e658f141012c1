import os
import signal
import socket
import warnings

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam import ProcamError
from procam.workers import Failure, Shard, Workers, choice, machine, run_jobs


@given(st.integers(0, 40), st.integers(1, 9), st.sampled_from([0, 1]))
def test_shards_numbered_from_0_or_1_do_each_job_once(jobs, count, first):
    shares = [Shard.parse(f"{first + i}/{count}").of(range(jobs)) for i in range(count)]

    assert sorted(job for share in shares for job in share) == list(range(jobs))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize("text", ["4/3", "1/0", "-1/3", "2", "1 of 3", "/3", ""])
def test_a_shard_that_does_not_exist_is_refused(text):
    with pytest.raises(ProcamError, match="--shard"):
        Shard.parse(text)


@pytest.mark.parametrize(
    ("workers", "jobs", "given", "expected"),
    [
        (Workers(), 100, {}, 16),
        (Workers(), 3, {}, 3),
        (Workers(), 100, {"job_bytes": 6e9}, 3),
        (Workers(), 100, {"job_bytes": 60e9}, 1),
        (Workers(), 100, {"gpus": 2}, 2),
        (Workers(), 100, {"total_s": 5}, 0),
        (Workers(), 1, {}, 0),
        (Workers(1), 100, {}, 0),
        (Workers(5), 100, {"job_bytes": 6e9, "total_s": 5}, 5),
    ],
)
def test_workers_fit_a_machine_of_16_cores_and_20_gb(monkeypatch, workers, jobs, given, expected):
    monkeypatch.setattr(choice, "usable_cores", lambda: 16)
    monkeypatch.setattr(choice, "free_memory_bytes", lambda: 20e9)

    assert workers.processes(jobs, **given) == expected


def test_threads_add_up_to_the_cores(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert machine.thread_shares(3) == [6, 5, 5]
    assert machine.thread_shares(20) == [1] * 20
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert machine.thread_shares(3) == [2, 2, 2]


@pytest.mark.parametrize(
    ("line", "root", "limit", "unlimited", "use"),
    [
        ("0::/job/step", "", "memory.max", "max", "anon"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", str(2**63 - 4096), "total_rss"),
    ],
)
def test_a_limit_on_a_parent_cgroup_counts(
    tmp_path, monkeypatch, line, root, limit, unlimited, use
):
    (tmp_path / "cgroup").write_text(f"9:name=systemd:/\n{line}\n")
    for group, most in {"job": "5000", "job/step": unlimited}.items():
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / limit).write_text(most + "\n")
        (folder / "memory.stat").write_text(f"file 3000\n{use} 1200\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "cgroup")

    assert machine.free_memory_bytes() == 3800


def test_gpus_are_named_as_the_scheduler_named_them(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")

    found = [machine.visible_gpus(device) for device in (None, "cuda:1", "cpu")]

    assert found == [["3", "5"], ["5"], []]


def test_an_error_or_a_crash_costs_one_job(monkeypatch):
    def work(job, device, progress):
        import cv2
        import drjit

        progress(job, 1, 1)
        if job == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if job == "bug":
            return {}["key"]
        warnings.warn("from afar", stacklevel=1)
        return os.getpid(), {torch.get_num_threads(), cv2.getNumThreads(), drjit.thread_count()}

    monkeypatch.setattr(machine, "usable_cores", lambda: 2)
    jobs, labels = ["crash", "bug", "a", "b"], []

    with pytest.warns(UserWarning, match="from afar"):
        results = dict(
            run_jobs(work, jobs, Workers(2), progress=lambda label, *_: labels.append(label))
        )

    assert sorted(labels) == sorted(jobs)
    assert isinstance(results["crash"], Failure)
    assert "worker died with SIGKILL" in str(results["crash"])
    assert str(results["bug"]) == "KeyError: 'key'"
    assert "in work" in results["bug"].trace
    for process, threads in (results["a"], results["b"]):
        assert threads == {1}
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("procam.workers.cluster.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"

        with pytest.raises(ProcamError, match=f"no Dask scheduler answers at {address}"):
            list(run_jobs(print, [1], Workers(scheduler=address)))
