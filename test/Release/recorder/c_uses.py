"""C text that compiles and links only while the released C declarations hold."""

import re

from .syntax import children, enumerators, type_of

OURS = re.compile(r"tilegemm|mlirGetDialectHandle__(gemm|tile)__", re.IGNORECASE)


def holds(condition, name):
    return f'_Static_assert({condition}, "{name} differs from the release");'


def of_struct(struct):
    """Each field lies where it does in a copy of the released struct, and has the same type."""
    name, fields = struct["name"], children(struct, "FieldDecl")
    copy = "".join(f"  __typeof__({type_of(field)}) {field['name']};\n" for field in fields)
    yield f"struct Released{name} {{\n{copy}}};"
    for field in fields:
        member = field["name"]
        place = f"offsetof({name}, {member}) == offsetof(struct Released{name}, {member})"
        kind = (
            f"__builtin_types_compatible_p(__typeof__((({name} *)0)->{member}), {type_of(field)})"
        )
        yield holds(f"{place} && {kind}", f"{name}.{member}")


def of_declaration(node):
    name = node["name"]
    if node["kind"] == "FunctionDecl":
        yield f"__typeof__({type_of(node)}) *const released_{name} = {name};"
    elif node["kind"] == "TypedefDecl":
        yield f"typedef {name} *Pointer{name};"
    elif node["kind"] == "EnumDecl":
        yield from (
            holds(f"{constant} == {value}", constant) for constant, value in enumerators(node)
        )
    elif node.get("completeDefinition"):
        yield from of_struct(node)


def of_unit(unit, macros):
    yield "#include <stdio.h>\n"
    yield from (holds(f"{name} == {value}", name) for name, value in macros)
    for node in children(unit, "FunctionDecl", "TypedefDecl", "EnumDecl", "RecordDecl"):
        if OURS.match(node.get("name", "")):
            yield from of_declaration(node)
    yield '\nint main(void) { puts("linked"); }'
