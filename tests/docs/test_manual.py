"""The manual against the product: its examples, its links and its generated pages.

A page's `sh` and `python` blocks run from top to bottom in one new folder, on the miniature of
conftest.py. A Python block that starts with `# NAME.py` is saved as that file. What a page assumes
of its reader's files and variables is in FILES and `variables`. NOT_RUN lists what cannot run; its
options and imports are still checked.
"""

import ast
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from PIL import Image
from typer.testing import CliRunner

import procam
from procam.cli import app
from procam.datasets.stacks import find_frames, read_frame, write_frame
from procam.simulator.presets import load_preset
from procam.simulator.setup.objects import Rectangle

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
NOT_RUN = {
    "needs Blender": r"cycles|export blend|save_blend",
    "needs the authors' weights": r"compenhr\.pth",
    "needs a cluster": r"--scheduler|SLURM|dask_jobqueue",
    "needs a camera's photos": r"procam learn|--homography|--frames|then project and capture",
    "needs hundreds of pairs": r"procam ablate",
    "path-traces to convergence": r"procam verify (corner|my-rig)|VerifyOptions",
}
SMALLER = {"--count": "2", "--size": None, "--spp": "16"}


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", PAGES[page].read_text("utf-8"))


def lines(block):
    return block.replace("\\\n", " ").splitlines()


def words(line):
    return [word for word in shlex.split(line, comments=True) if word != "&"]


def run(line):
    program, *arguments = words(line)
    for index, word in enumerate(arguments[:-1]):
        if (word, arguments[index + 1]) == ("--method", "all"):
            arguments[index + 1] = "oracle"
        elif word in SMALLER:
            arguments[index + 1] = SMALLER[word] or re.sub(r"\d+", "64", arguments[index + 1])
    if program == "pytest":
        before = set(sys.modules)
        assert pytest.main([*arguments, "-q", "-p", "no:cacheprovider"]) == 0, line
        for name in set(sys.modules) - before:
            if name.startswith("test_"):
                del sys.modules[name]
        return
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    # Commands that are alternatives to each other may name the same folder.
    if "name a new" in result.stderr and "--out" in result.stderr:
        shutil.rmtree(arguments[arguments.index("--out") + 1])
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.stderr}"


def photo(path, seed=0):
    path.parent.mkdir(exist_ok=True)
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(coarse).resize((160, 120), Image.Resampling.BICUBIC).save(path)


def photos(folder):
    for seed in range(4):
        photo(folder / f"{seed}.jpg", seed)


def preset(path):
    shutil.copy(ROOT / "simulator/presets/corner.toml", path)


def dataset(folder):
    run(f"procam generate corner --out {folder}")


def real_captures(folder):
    dataset("simulated")
    run("procam export compennet simulated --no-warped --out " + str(folder))


def real_setup(folder):
    real_captures("exported")
    shutil.copytree("exported", folder.parent, dirs_exist_ok=True)
    (folder.parent / "corner").rename(folder)


def separator(folder):
    run("procam bench separation-tiny --method learned-2 --out learned")
    shutil.copytree("learned/models/learned-2", folder)


def tiles(folder):
    folder.mkdir(parents=True)
    write_frame(folder / "0.png", np.full((1, 1, 3), 255, np.uint8))


FILES = {
    "photos": photos,
    "my-photos": photos,
    "photo.jpg": photo,
    "poster.jpg": photo,
    "corner.toml": preset,
    "my-rig.toml": preset,
    "my-ranges.toml": lambda path: path.write_text("coaxial = 0\n"),
    "scripts/ranges-128.toml": lambda path: shutil.copytree(ROOT / "scripts", "scripts"),
    "data": dataset,
    "data/sampled": dataset,
    "data/other": dataset,
    "captures": real_captures,
    "rig": real_setup,
    "data/light1/pos1/cloud_np": real_setup,
    "model": separator,
    "layers/patterns": tiles,
}


def provide(names):
    for name in names:
        if name in FILES and not Path(name).exists():
            FILES[name](Path(name))


def variables():
    setup = load_preset("corner")
    rig, images = procam.Rig.trace(setup), torch.rand(2, 3, 64, 64)
    pictures = rig(images).detach()
    glossy = Rectangle(size_m=(2, 2), material={"gloss": 0.2, "roughness": 0.5})
    return {
        **dict.fromkeys(("seen", "desired", "found", "true", "captured_linear"), pictures),
        "lit": torch.from_numpy(rig.geometry.lit),
        "frames": images,
        "images": images,
        "light": images,
        "procam": procam,
        "rig": rig,
        "setup": setup.model_copy(update={"objects": (glossy,)}),
        "torch": torch,
    }


def predict(inputs, predictions):
    """Stands for the reader's program, which answers every input with gray."""
    for path in Path(inputs).glob("*/*/0*.*"):
        target = Path(predictions, path.relative_to(inputs))
        targets = [target.parents[1] / name for name in ("direct.png", "global.png")]
        for file in targets if path.suffix == ".tiff" else [target]:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_frame(file, np.full((64, 64, 3), 128, np.uint8))


def photograph(patterns, folder):
    """Stands for the reader, with a coaxial rig that shows each pattern as it is."""
    if Path(folder).exists():
        return
    Path(folder).mkdir()
    for path in find_frames(Path(patterns)):
        write_frame(Path(folder, path.name), read_frame(path) // 2 + 8)


def is_run(text):
    return not any(re.search(pattern, text) for pattern in NOT_RUN.values())


def run_python(code, names):
    """A block may write to the folder of a command that it is an alternative to."""
    taken = []
    for _ in range(2):
        try:
            return exec(code, names)
        except procam.ProcamError as error:
            if "name a new" not in str(error):
                raise
            taken.append(str(error).partition(": ")[0])
            for folder in taken:
                shutil.rmtree(folder)
    return exec(code, names)


def run_shell(block):
    out = None
    for line in lines(block):
        if step := re.match(r"# Your program reads (\S+) and writes (\S+)\.", line):
            predict(*step.groups())
        elif step := re.search(r"^#.*ave a photo of each in ([\w-]+)/", line):
            photograph(out, step[1])
        elif (typed := words(line))[:1] in (["procam"], ["pytest"]) and is_run(line):
            out = typed[typed.index("--out") + 1] if "--out" in typed else None
            provide(word for word in typed if word != out)
            run(line)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, miniature, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = variables()
    for language, block in blocks(page):
        if language == "sh":
            run_shell(block)
        elif file := re.match(r"# (\w+\.py)\n", block):
            Path(file[1]).write_text(block, "utf-8")
        elif is_run(block):
            written = re.findall(r'generate\(.*?"(data)"', block)
            provide(name for name in re.findall(r'"([\w./-]+)"', block) if name not in written)
            run_python(compile(block, f"{page}: {block[:60]!r}", "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_name_real_options_and_imports(page):
    for language, block in blocks(page):
        if language == "python":
            for node in ast.parse(block).body:
                if isinstance(node, ast.ImportFrom) and node.module.startswith("procam"):
                    exec(ast.unparse(node), {})
            continue
        for typed in (words(line) for line in lines(block) if line.startswith("procam ")):
            command, rest = typer.main.get_command(app), typed[1:]
            while hasattr(command, "commands") and not rest[0].startswith("--"):
                command = command.commands[rest.pop(0)]
            known = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
            assert {word for word in rest if word.startswith("--")} <= {*known, "--help"}, typed


def test_every_link_leads_somewhere():
    def prose(path):
        return re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8"))

    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.+)", prose(path))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")

    assert not broken


@pytest.mark.parametrize("page", ["commands.md", "api.md"])
def test_the_generated_pages_are_current(page):
    write = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["PAGES"][page]

    is_current = PAGES[page].read_text("utf-8") == write()

    assert is_current, "run `python scripts/reference.py`"
