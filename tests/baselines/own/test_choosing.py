import pickle
import random
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam import ProcamError
from procam.baselines.own.choosing import resolve_method
from procam.baselines.registry import METHODS, find_method
from procam.baselines.separation.protocol import Calibrated, Storable
from procam.benchmark.protocols.costs import count_parameters
from procam.testing import Case

PLAIN = """
class Mine:
    def __init__(self, width=1, value=None):
        self.width, self.value = width, value
    def fit(self, data): ...
    def compensate(self, desired): ...
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def write(name, text=PLAIN, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(textwrap.dedent(text).encode(encoding))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_built_in_method_is_credited_and_can_go_to_a_worker(method):
    sent = pickle.loads(pickle.dumps(method))

    assert resolve_method(method.name) is method
    assert sent.citation
    assert sent.departures
    assert all(isinstance(text, str) and len(text) > 10 for text in sent.departures)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("mine.py:Mine", "Mine"),
        (" mine.py:Mine() ", "Mine"),
        ("mine.py:Mine(width=3)", "Mine(width=3)"),
        ("mine.py:Mine(width = 3, value=relu)", "Mine(value='relu', width=3)"),
        ("mine.py:Mine(value='a:b=c (d)')", "Mine(value='a:b=c (d)')"),
        ("a_b & 50%=mine.py:Mine(width=3)", "a_b & 50%"),
        ("lr=0.1/Résumé (2)/my model.py:Mine", "Mine"),
        ("lr=0.1/Résumé (2)/my model.py:Mine(value='x:y')", "Mine(value='x:y')"),
        ("choosing_package.models:Mine", "Mine"),
    ],
)
def test_the_forms_of_a_method_and_its_name(text, name):
    write("mine.py", PLAIN.replace("\n", "\r\n"), "utf-8-sig")
    write("lr=0.1/Résumé (2)/my model.py")
    write("choosing_package/models.py")

    method = resolve_method(text)

    assert (method.name, method.task, method.is_own) == (name, "compensation", True)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8),
        lambda inner: st.lists(inner, max_size=2),
        max_leaves=3,
    )
)
def test_an_option_arrives_as_python_would_read_it(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "options.py"
    path.write_text(PLAIN)

    assert resolve_method(f"m={path}:Mine(value={value!r})").build().instance.value == value


def test_an_entry_point_is_found_by_its_name_and_only_for_the_user(folder):
    write("site/choosing_plugin.py", PLAIN + "open('imported', 'w').close()")
    write("site/theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write("site/theirs-1.dist-info/entry_points.txt", "[procam.methods]\nfast=choosing_plugin:Mine")
    sys.path.append(str(folder / "site"))

    for name in "fast", "choosing_plugin:Mine", "site/choosing_plugin.py:Mine":
        with pytest.raises(ProcamError, match="no method named"):
            find_method(name)
    assert not (folder / "imported").exists()
    assert resolve_method("fast(width=2)").name == "fast(width=2)"
    with pytest.raises(ProcamError, match="did you mean fast"):
        resolve_method("fsat")


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("other.py:Mine", PLAIN, "other.py: no such file"),
        ("mine.py", PLAIN, "needs a class's name; try .*mine.py:Mine"),
        ("mine.py:mine", PLAIN, "has no class mine; try .*mine.py:Mine"),
        ("mine.py:Mine(widht=2)", PLAIN, r"'widht'; it takes \(width=1"),
        ("mine.py:Mine(2)", PLAIN, "cannot read the options"),
        ("mine.py:Mine(width=2, width=3)", PLAIN, "cannot read the options"),
        ("mine.py:Mine(width=open('x', 'w'))", PLAIN, "cannot read the options"),
        ("mine.py:Mine(width=2", PLAIN, "mine.py:Mine"),
        ("absent_module:Mine", PLAIN, "No module named 'absent_module'"),
        ("tps=mine.py:Mine", PLAIN, "belongs to a built-in"),
        ("tps(width=1)", PLAIN, "takes no options"),
        ("some/folder", PLAIN, "is not a method"),
        (".", PLAIN, "holds no predictions"),
        ("", PLAIN, "no method named"),
        ("mine.py:Mine", PLAIN + "    name = 'oracle'", "belongs to a built-in"),
        ("mine.py:Mine", PLAIN + "    paper_steps = 'many'", "paper_steps"),
        ("mine.py:Mine", PLAIN.replace("compensate", "compensat"), r"has no compensate\(desired"),
        ("mine.py:Mine", PLAIN.replace("compensate", "separate"), r"has no patterns\(\)"),
        ("mine.py:Mine", "\nclass Mine\n", "mine.py:2: .*SyntaxError"),
        ("mine.py:Mine", "\n\nimport absent_module", "mine.py:3: .*absent_module"),
        ("mine.py:Mine", "import sys\nsys.exit(0)", "mine.py:2: .*__main__"),
    ],
)
def test_a_mistake_is_named(text, code, message):
    write("mine.py", code)

    with pytest.raises(ProcamError, match=message):
        resolve_method(text)


def test_the_fingerprint_follows_code_neighbours_options_and_weights():
    files = {
        "mine.py": "import choosing_parts.layers\n" + PLAIN,
        "choosing_parts/layers.py": "def later(): from choosing_tools import tool",
        "choosing_tools.py": "",
        "best.pth": "",
        "unused.py": "",
    }
    for name, text in files.items():
        write(name, text)
    text = "mine.py:Mine(value='best.pth')"
    found = [resolve_method(text).fingerprint]
    for name, code in files.items():
        write(name, code + "#")
        found.append(resolve_method(text).fingerprint)

    assert len(set(found[:5])) == 5
    assert found[5] == found[4]
    assert resolve_method(text[:-1] + ", width=2)").fingerprint not in found


def test_two_methods_keep_their_own_neighbours_and_their_first_text():
    code = """
    import choosing_utils, choosing_nets.unet
    class Mine:
        def fit(self, scenes): ...
        def separate(self, captures): ...
        def patterns(self):
            import numpy, choosing_late
            found = choosing_utils.VALUE, choosing_nets.unet.VALUE, choosing_late.VALUE
            return numpy.reshape(found, (1, 3, 1, 1))
    """
    for folder, value in ("old", 0.0), ("new", 1.0):
        write(f"{folder}/model.py", code)
        for name in "utils", "nets/unet", "late":
            write(f"{folder}/choosing_{name}.py", f"VALUE = {value}")
    methods = [resolve_method(f"{folder}/model.py:Mine") for folder in ("old", "new")]
    write("old/model.py", "half an edit")

    separators = [method.separator() for method in methods]

    assert [float(one.patterns().sum()) for one in separators * 2] == [0, 3, 0, 3]


def test_another_process_rebuilds_it_from_another_folder(folder):
    write("code/choosing_width.py", "WIDTH = 7")
    write("code/mine.py", "from choosing_width import WIDTH\n" + PLAIN.replace("=1", "=WIDTH"))
    sent = pickle.dumps(resolve_method("code/mine.py:Mine"))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).build().instance.width)"

    child = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, cwd="/")

    assert child.stdout.strip() == b"7", child.stderr


def test_the_runs_seed_decides_global_randomness_and_the_callers_is_kept():
    code = """
    import random, numpy, torch
    class Net(torch.nn.Linear):
        def __init__(self): super().__init__(3, 2)
        def fit(self, data): self.drawn = random.random(), numpy.random.rand(), torch.rand(1).item()
        def compensate(self, desired): ...
    """
    write("net.py", code)
    case, fits = Case.open("flat"), [resolve_method("net.py:Net").build() for _ in range(3)]
    before = random.getstate(), np.random.get_state()[1], torch.get_rng_state()  # noqa: NPY002

    for fitted, seed in zip(fits, (1, 1, 2), strict=True):
        fitted.fit(case.data(seed=seed))

    a, b, c = ((*fitted.instance.drawn, fitted.instance.bias[0].item()) for fitted in fits)
    assert a == b
    assert not set(a) & set(c)
    assert random.getstate() == before[0]
    assert (np.random.get_state()[1] == before[1]).all()  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[2])
    assert count_parameters(fits[0]) == 8


@pytest.mark.parametrize("extra", [(), ("calibrate",), ("save", "load"), ("save",)])
def test_a_separator_has_only_the_optional_calls_of_its_class(extra):
    calls = (
        f"    def {name}(self, _=0): ...\n" for name in ("fit", "patterns", "separate", *extra)
    )
    write("mine.py", "class Mine:\n" + "".join(calls))

    separator = resolve_method("mine.py:Mine").separator()

    assert isinstance(separator, Calibrated) == ("calibrate" in extra)
    assert isinstance(separator, Storable) == ("load" in extra)


def test_pairs_take_any_index_and_serve_a_data_loader():
    pairs = Case.open("flat").data().validation
    whole = pairs[torch.arange(len(pairs))]

    [loaded] = torch.utils.data.DataLoader(pairs, batch_size=len(pairs))

    for found in loaded, pairs[:], pairs[[*range(len(pairs))]], pairs[np.arange(len(pairs))]:
        assert all(map(torch.equal, found, whole))
