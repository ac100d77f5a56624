"""Each layer imports only from the rows below it, and only the command line prints."""

import ast
import sys
from pathlib import Path

import pytest

import rpca_video

ROWS = [
    {"__main__"},
    {"cli"},
    {"api", "batch", "live"},
    {"pipeline"},
    {"evaluation", "methods", "synth"},
    {"output", "scenes", "missing"},
    {"objects"},
    {"foreground", "references", "steps"},
    {"background"},
    {"solvers", "video"},
    {"compute"},
    {"frames"},
    {"options"},
    {"errors"},
]
DEPTH = {layer: depth for depth, row in enumerate(ROWS) for layer in row}
PACKAGE = Path(rpca_video.__file__).parent


def nodes(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        yield from ast.walk(ast.parse(file.read_text(encoding="utf-8")))


def imports(layer):
    for node in nodes(layer):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would slip past this check"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_module_has_a_row():
    modules = {file.relative_to(PACKAGE).parts[0] for file in PACKAGE.rglob("*.py")}
    assert {name.removesuffix(".py") for name in modules} == {*DEPTH, "__init__"}


@pytest.mark.parametrize("layer", sorted(DEPTH))
def test_a_layer_imports_only_from_below(layer):
    used = {name[1] for name in imports(layer) if name[0] == "rpca_video"}
    used -= {layer, "__version__"}
    assert {other for other in used if DEPTH[other] <= DEPTH[layer]} == set()


def test_options_and_errors_need_only_the_standard_library():
    used = {name[0] for layer in ("options", "errors") for name in imports(layer)}
    assert used <= {*sys.stdlib_module_names, "rpca_video"}


def test_only_the_command_line_prints():
    for layer in set(DEPTH) - {"cli"}:
        assert not {"click", "tqdm"} & {name[0] for name in imports(layer)}, layer
        assert "print" not in {node.id for node in nodes(layer) if isinstance(node, ast.Name)}
