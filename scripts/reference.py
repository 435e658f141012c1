"""Write docs/commands.md from the command itself, and docs/api.md from the source.

    python scripts/reference.py

A test fails when either page is out of date.
"""

import ast
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer

from procam.cli import app

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Written by scripts/reference.py. Edit the source, and run that. -->"
PUBLIC = {
    "Setups and rigs": {
        "simulator.setup": "Setup",
        "simulator.presets": "preset_names load_preset",
        "simulator.sampler": "Ranges sample_setup",
        "simulator.rig": "Rig",
        "simulator.tracing.settings": "TraceSettings",
        "simulator.light": "Layers",
        "simulator.geometry": "Geometry",
        "simulator.projector": "ProjectorModel",
        "simulator.camera": "CameraModel",
        "simulator.patterns": "checkers sinusoids gray_codes decode_gray_codes",
        "simulator.mitsuba.gradients": "DifferentiableScene",
        "simulator.blender.export": "save_blend",
        "simulator.verification": "VerifyOptions verify",
    },
    "Metrics and errors": {
        "metrics": "score score_batches ssim delta_e Scores",
        "colour": "srgb_to_linear linear_to_srgb",
        "errors": "ProcamError",
    },
    "Datasets": {
        "datasets.generate": "generate estimate",
        "datasets.options": "GenerateOptions",
        "datasets.reader": "Dataset Recording Frames",
        "datasets.loader": "PairDataset",
        "datasets.stream": "PairStream",
        "datasets.items": "Item",
        "datasets.import_plan": "ImportOptions",
        "jobs.importing": "import_compennet",
        "jobs.exporting": "export_compennet",
        "jobs.export_inputs": "export_inputs",
        "workers": "Workers Shard",
    },
    "Methods": {
        "baselines.compensation.protocol": "Compensator CompensationData Pairs",
        "baselines.separation.protocol": "Separator SeparationScenes Scene Separated Calibration "
        "Calibrated Storable",
        "baselines.training": "Training Schedule train",
        "baselines.entry": "CompensationMethod SeparationMethod",
        "baselines.registry": "find_method",
        "baselines.own.choosing": "resolve_method",
    },
    "Benchmarks": {
        "benchmark.session": "run_benchmark Request",
        "benchmark.results": "read_results Row",
        "benchmark.table": "format_table",
        "benchmark.report.build": "write_report",
    },
    "Testing": {"testing": "Case Checks Comparison compare"},
    "Jobs": {
        "jobs.pretrain": "pretrain",
        "datasets.pretraining": "Sampled",
        "jobs.prepare": "prepare",
        "jobs.compensate": "compensate Request Written",
        "jobs.twins": "fit_twins",
        "jobs.learn": "learn RealRig",
        "jobs.pattern_sets": "write_patterns",
        "jobs.photo_separation": "separate_photos PhotoOptions",
    },
}
"""By module below ``procam``. Whatever the docs' examples import is added."""


def commands_page() -> str:
    commands = dict(_commands("procam", typer.main.get_command(app)))
    lines = ["# Commands", "", GENERATED, "", "`procam COMMAND --help` prints the same.", ""]
    lines += ["| command | does |", "|---|---|"]
    for name, command in commands.items():
        summary = _cell(command.help.partition("\n\n")[0])
        lines.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {summary} |")
    for name, command in commands.items():
        lines += ["", f"## `{name}`"]
        if details := command.help.partition("\n\n")[2]:
            lines += ["", inspect.cleandoc(details)]
        if command.params:
            lines += ["", "| argument or option | default | meaning |", "|---|---|---|"]
            hints = get_type_hints(command.callback)
            lines += (_parameter(one, hints[one.name]) for one in command.params)
        else:
            lines += ["", "It takes no options."]
    return "\n".join(lines) + "\n"


def _commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _placeholder(hint: Any) -> str:
    if inner := get_args(hint):
        return _placeholder(inner[0])
    if issubclass(hint, Enum):
        return "|".join(choice.value for choice in hint)
    return {int: "N", float: "X", Path: "PATH"}.get(hint, "TEXT")


def _parameter(parameter: Any, hint: Any) -> str:
    if parameter.param_type_name == "argument":
        usage = parameter.metavar or parameter.name.upper()
    elif parameter.is_flag:
        usage = ", ".join(parameter.opts + parameter.secondary_opts)
    else:
        usage = f"{parameter.opts[0]} {parameter.metavar or _placeholder(hint)}"
    default = getattr(parameter.default, "value", parameter.default)
    if parameter.required:
        default = "required"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    elif default is None or isinstance(default, bool):
        default = "on" if default else ""
    return f"| `{_cell(usage)}` | {_cell(str(default))} | {_cell(parameter.help or '')} |"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def api_page() -> str:
    lines = ["# Python reference", "", GENERATED, "<!-- fmt:off -->", ""]
    lines += [
        "[Python](python.md) introduces these. `Setup`, `Rig`, `metrics` and `ProcamError` are",
        "also attributes of `procam`. Names that are not listed here may change.",
    ]
    for topic, modules in _public().items():
        lines += ["", f"## {topic}"]
        for module, names in modules.items():
            found = [getattr(import_module(f"procam.{module}"), name) for name in names]
            stubs = [_stub(one) for one in found if inspect.isclass(one) or inspect.isroutine(one)]
            if stubs:
                lines += ["", f"### `procam.{module}`", "", "```pyi", "\n\n".join(stubs), "```"]
    return "\n".join(lines) + "\n"


def _public() -> dict[str, dict[str, list[str]]]:
    topics = {
        topic: {module: names.split() for module, names in modules.items()}
        for topic, modules in PUBLIC.items()
    }
    listed = {module: names for modules in topics.values() for module, names in modules.items()}
    others: dict[str, list[str]] = defaultdict(list)
    text = "".join(path.read_text("utf-8") for path in sorted(DOCS.glob("*.md")))
    for module, imported in sorted(re.findall(r"(?m)^from procam\.(\S+) import ([\w, ]+)", text)):
        names = listed[module] if module in listed else others[module]
        names += [name for name in imported.replace(",", " ").split() if name not in names]
    return topics | {"Others that the examples use": others}


def _stub(found: Any) -> str:
    """Its signature and docstring as they are written. Of a class, also its public members'."""
    source = textwrap.dedent(inspect.getsource(found))
    node = ast.parse(source).body[0]
    head, *body = _outline(node, source.splitlines())
    # A private base's members are the class's own, as far as a user can tell.
    for base in getattr(found, "__bases__", ()):
        if base.__name__.startswith("_"):
            head = head.replace(f"({base.__name__})", "")
            body = _stub(base).splitlines()[1:] + body
    return "\n".join([head, *body])


def _outline(node: Any, lines: list[str]) -> Iterator[str]:
    def written(statement: Any) -> list[str]:
        return lines[statement.lineno - 1 : statement.end_lineno]

    if not isinstance(node, ast.ClassDef | ast.FunctionDef):
        yield from written(node)
        return
    for decorator in map(ast.unparse, node.decorator_list):
        if decorator in ("property", "cached_property", "classmethod", "staticmethod"):
            yield f"{' ' * node.col_offset}@{decorator.removeprefix('cached_')}"
    first = node.body[0]
    start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
    head = lines[node.lineno - 1 : max(start - 1, node.lineno)]
    head = [line for line in head if line.strip() and not line.lstrip().startswith("#")]
    if isinstance(node, ast.FunctionDef):
        has_docstring = ast.get_docstring(node) is not None
        yield from head + written(first) if has_docstring else [*head[:-1], f"{head[-1]} ..."]
        return
    yield from head
    is_shown = True
    for member in node.body:
        # A docstring goes with what it follows.
        is_shown = is_shown if isinstance(member, ast.Expr) else _is_public(member)
        if is_shown:
            yield from [""] * isinstance(member, ast.FunctionDef)
            yield from _outline(member, lines)


def _is_public(member: ast.stmt) -> bool:
    if isinstance(member, ast.FunctionDef):
        is_overload = "overload" in map(ast.unparse, member.decorator_list)
        return not is_overload and not re.match(r"_(?!_)|__post_init__", member.name)
    return isinstance(member, ast.AnnAssign) and not ast.unparse(member.target).startswith("_")


PAGES = {"commands.md": commands_page, "api.md": api_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), encoding="utf-8")
