"""Questions about the nodes of Clang's JSON syntax tree."""


def children(node, *kinds):
    return [child for child in node.get("inner", []) if child.get("kind") in kinds]


def type_of(node):
    return node["type"]["qualType"]


def enumerators(enum):
    """Each name with its value."""
    value = -1
    for constant in children(enum, "EnumConstantDecl"):
        stated = _stated_value(constant)
        value = value + 1 if stated is None else int(stated)
        yield constant["name"], value


def _stated_value(node):
    if node.get("kind") == "ConstantExpr":
        return node["value"]
    return next(filter(None, map(_stated_value, node.get("inner", []))), None)


def result_type(function):
    """What stands before the last parenthesised list in the function's type."""
    text = type_of(function)
    place, depth = text.rindex(")"), 1
    while depth:
        place -= 1
        depth += {")": 1, "(": -1}.get(text[place], 0)
    return text[:place].strip()
