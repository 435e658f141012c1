"""Fixtures for testing a model without hardware.

pytest loads this module in every run, so it imports the rest only for a test that uses them.
It keeps to the older hook wrappers, since the newer would stop every run under pluggy 1.0.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from procam.datasets.reader import Recording
    from procam.simulator.rig import Rig
    from procam.testing import Case, Checks

SCORES = "procam-scores"
_WRITTEN = "procam stored scores"
_SOURCES = "a built-in rig, a saved rig or twin, a folder of them, or a dataset"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("procam")
    group.addoption(
        "--procam-update", action="store_true", help="Store the scores of this run as correct."
    )
    group.addoption(
        "--procam-rig", action="append", metavar="SOURCE", help=f"Test on {_SOURCES}. Repeatable."
    )
    group.addoption(
        "--procam-pictures",
        metavar="DIR",
        help="Where failed checks save pictures (default: procam-failures in the rootdir).",
    )
    group.addoption(
        "--procam-device", default="cpu", metavar="NAME", help="cpu (default), cuda or cuda:N."
    )
    parser.addini("procam_rigs", f"One a line: {_SOURCES}.", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"procam_rigs(*sources): test on these; each is {_SOURCES}")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_procam_recording" not in metafunc.fixturenames:
        return
    from procam.errors import ProcamError
    from procam.testing.recordings import SIDE_BY_SIDE, find_recordings

    config, marker = metafunc.config, metafunc.definition.get_closest_marker("procam_rigs")
    if marker and not marker.args:
        pytest.fail('procam_rigs: names no rig; write it as procam_rigs("flat")', pytrace=False)
    if marker:
        sources, start = marker.args, metafunc.definition.path.parent
    elif asked := config.getoption("procam_rig"):
        sources, start = asked, config.invocation_params.dir
    else:
        sources = config.getini("procam_rigs") or SIDE_BY_SIDE
        start = config.inipath.parent if config.inipath else config.rootpath
    try:
        found = [recording for source in sources for recording in find_recordings(source, start)]
    except ProcamError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    names = [recording.name for recording in found]
    metafunc.parametrize("_procam_recording", found, indirect=True, ids=names, scope="module")


@pytest.fixture(scope="module")
def _procam_recording(request: pytest.FixtureRequest) -> Recording:
    return request.param


@pytest.fixture(scope="module")
def procam_case(_procam_recording: Recording, pytestconfig: pytest.Config) -> Case:
    """Each rig in turn, as a procam.testing.Case. The global random generators are seeded."""
    from dataclasses import replace

    from procam.testing import Case

    # A copy, so that its rig and frames are freed when its tests end.
    return Case(replace(_procam_recording), pytestconfig.getoption("procam_device"))


@pytest.fixture
def procam_rig(procam_case: Case) -> Rig:
    """Each rig in turn, as a procam.Rig of the test's own."""
    return procam_case.rig()


@pytest.fixture
def procam_check(request: pytest.FixtureRequest) -> Iterator[Checks]:
    """Assertions: .quality(result, min_psnr=...) and .stored(result)."""
    from procam.testing import Checks

    config, test = request.config, request.node
    pictures = config.rootpath / "procam-failures"
    if asked := config.getoption("procam_pictures"):
        pictures = config.invocation_params.dir / asked
    module = Path(test.path.stem)
    if test.path.is_relative_to(config.rootpath):
        module = test.path.relative_to(config.rootpath).with_suffix("")
    # Not the node's id, to which xdist adds a group's name.
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    checks = Checks(
        ".".join([*classes, test.name]),
        test.path.parent / SCORES / test.path.stem,
        pictures / module,
        config.getoption("procam_update"),
    )
    yield checks
    # A report's properties reach the main process under xdist too.
    test.user_properties += [(_WRITTEN, str(path)) for path in checks.written]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    """A test draws the same random numbers whichever tests ran before it."""
    with _seeded_for(getattr(item, "fixturenames", ()), "test"):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Iterator[None]:
    """So does a shared fixture, which leaves the numbers of the test that sets it up alone."""
    is_shared = fixturedef.scope != "function"
    with _seeded_for(request.fixturenames if is_shared else (), "fixture"):
        yield


def _seeded_for(fixtures: Sequence[str], stage: str) -> AbstractContextManager[None]:
    if "procam_case" not in fixtures:
        return nullcontext()
    from procam.baselines.own.seeding import seeded

    return seeded(0, stage)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    teardowns = terminalreporter.stats.get("", ())
    written = {
        path for report in teardowns for name, path in report.user_properties if name == _WRITTEN
    }
    if written:
        terminalreporter.write_line(
            f"procam: stored {len(written)} scores without checking them; commit {SCORES}/"
        )
