"""Turns the installed headers into programs that use each of their declarations.

The programs say what a caller may do, not how a header is written. So a name may become an alias,
a function may gain default arguments, and a struct may gain fields at its end.
"""

import graphlib
import json
import re
import shutil

from build_tree import cmake_cache, run

from . import c_uses, cpp_uses

NOTICE = "// Written by test/Release/record.py from the headers of a release.\n"


def include_flags(include):
    return [f"-I{include}", f"-I{run('llvm-config', '--includedir').strip()}"]


def parse(source, language, include, name_filter):
    """The declarations that Clang finds in `source`, as JSON."""
    flags = [*include_flags(include), "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    flags += ["-Xclang", f"-ast-dump-filter={name_filter}"] if name_filter else []
    text = run(cmake_cache()["CMAKE_CXX_COMPILER"], *language, *flags, "-", input=source)
    return json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")


def ordered_headers(include):
    """Each comes after those that it includes, and so cannot lean on a later one for its names."""
    graph = {
        str(file.relative_to(include)): re.findall(r'#include "(tilegemm/.*\.h)"', file.read_text())
        for file in sorted(include.glob("tilegemm/**/*.h"))
    }
    return list(graphlib.TopologicalSorter(graph).static_order())


def cpp_program(include):
    headers = ordered_headers(include)
    # A marker before each #include tells which header the declarations after it come from.
    marked = [
        f'namespace tilegemm::marker{place} {{}}\n#include "{header}"\n'
        for place, header in enumerate(headers)
    ]
    lines, header = [NOTICE], None
    for node in parse("".join(marked), ["-xc++", "-std=c++20"], include, "tilegemm"):
        if node["kind"] != "NamespaceDecl":
            continue
        if marker := re.fullmatch(r"marker(\d+)", node.get("inner", [{}])[0].get("name", "")):
            header = headers[int(marker[1])]
            lines.append(f'\n#include "{header}"')
        else:
            # The package has no library for the timing model's headers.
            lines += cpp_uses.of_namespace(node, links="/Timing/" not in header)
    return "\n".join(lines) + "\n"


def c_program(include):
    headers = sorted(file.relative_to(include) for file in include.glob("tilegemm-c/*.h"))
    includes = "".join(f'#include "{header}"\n' for header in headers)
    [unit] = parse(includes, ["-xc"], include, None)
    flags = ["-xc", "-E", "-dM", *include_flags(include)]
    macros = run(cmake_cache()["CMAKE_C_COMPILER"], *flags, "-", input=includes)
    lines = c_uses.of_unit(unit, re.findall(r"#define (TILEGEMM_\w+) (\d+)", macros))
    return "\n".join([NOTICE + includes, *lines]) + "\n"


def record(folder, prefix):
    include = prefix / "include"
    shutil.copytree(include / "tilegemm-c", folder / "include/tilegemm-c")
    (folder / "declarations.c").write_text(c_program(include))
    (folder / "declarations.inc").write_text(cpp_program(include))
