"""For running other projects' code without a GPU."""

import ast
import tomllib
from pathlib import Path

import torch


class OnTheCpu(torch.overrides.TorchFunctionMode):
    """Tensors that are asked for on "cuda" are made on the CPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        return function(
            *arguments, **options | ({"device": "cpu"} if options.get("device") == "cuda" else {})
        )


class WithoutImports(ast.NodeTransformer):
    def visit_Import(self, node):
        return ast.copy_location(ast.Pass(), node)

    visit_ImportFrom = visit_Import


def functions_of(path, names, namespace):
    """Defines these functions of a script in `namespace`, and runs none of its other statements."""
    script = ast.parse(path.read_text())
    script.body = [node for node in script.body if getattr(node, "name", None) in names]
    script = WithoutImports().visit(script)
    exec(compile(script, str(path), "exec"), namespace)
    return namespace


def offer_entry_points(folder):
    """Writes the metadata that pip would, for a `folder` that is then put on sys.path."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (metadata := folder / "tilegemm-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: tilegemm\nVersion: 0\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            print(f"[{group}]", *(f"{k} = {v}" for k, v in entries.items()), sep="\n", file=file)
