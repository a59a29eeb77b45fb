"""C++ text that compiles and links only while the released C++ declarations hold.

Clang prints types as they were written. So each use stands in its declaration's namespace, and a
member's use in a class derived from its own, where those spellings mean the same.
"""

import itertools
import re

from .syntax import children, enumerators, result_type, type_of

FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
# Of what TableGen writes for an op, these follow from the builders and accessors that are kept.
BOILERPLATE = re.compile(
    r"getODS|.*AttrName$|.*Mutable$|getAttributeNames|.*Propert|.*Inherent|build|remove|"
    r"verify|parse|print|getEffects|inferReturnTypes|getAsm"
)
numbers = itertools.count()


def of_namespace(namespace, links):
    if namespace["name"] in ("detail", "impl"):
        return []
    uses = [use for node in namespace.get("inner", []) for use in of_declaration(node, "", links)]
    return [f"namespace {namespace['name']} {{", *uses, "}"] if uses else []


def of_declaration(node, owner, links):
    """`owner` is the class that holds the declaration, or is empty."""
    kind, name = node["kind"], node.get("name", "")
    qualified = f"{owner}::{name}" if owner else name
    if node.get("isImplicit") or node.get("explicitlyDeleted"):
        return []
    if kind == "NamespaceDecl":
        return of_namespace(node, links)
    if kind == "CXXRecordDecl" and node.get("completeDefinition") and not name.endswith("Adaptor"):
        # A nested class that is defined outside its owner is reached through the owner's functions.
        return [] if "parentDeclContextId" in node else of_class(node, qualified, links)
    if kind in FUNCTIONS:
        return [function(links, *call) for call in calls(node, owner)]
    if kind == "EnumDecl":
        return [f"static_assert(int({qualified}::{n}) == {v});" for n, v in enumerators(node)]
    if kind == "TypeAliasDecl":
        return [f"using Used{next(numbers)} = {qualified};"]
    if kind == "VarDecl":
        return [f"static constexpr auto used{next(numbers)} = {qualified};"]
    if kind == "FieldDecl":
        reference = f"std::add_lvalue_reference_t<{type_of(node)}>"
        return [function(links, reference, [f"{owner} &self"], f"self.{name}")]
    return []


def function(links, result, parameters, expression):
    """`gnu::used` has it emitted, so that the linker must find what it calls."""
    head = f"[[{'gnu::used' if links else 'maybe_unused'}]] static auto use{next(numbers)}"
    return f"{head}({', '.join(parameters)}) -> {result} {{ return {expression}; }}"


def calls(node, owner):
    """The result, parameters and text of a call with all arguments, and of one with the fewest."""
    declared = children(node, "ParmVarDecl")
    for count in sorted({len(declared), sum("init" not in each for each in declared)}):
        parameters = [f"{type_of(each)} a{place}" for place, each in enumerate(declared[:count])]
        arguments = ", ".join(f"a{place}" for place in range(count))
        if node["kind"] == "CXXConstructorDecl":
            yield "void", parameters, f"void({owner}({arguments}))"
        elif owner and node.get("storageClass") != "static":
            constant = "const " if type_of(node).endswith(" const") else ""
            yield (
                result_type(node),
                [f"{constant}{owner} &self", *parameters],
                member(node, arguments),
            )
        else:
            yield result_type(node), parameters, f"{owner}::{node['name']}({arguments})".lstrip(":")


def member(method, arguments):
    """A call on `self`. An operator is used as one, so it need not stay a member."""
    if method["kind"] == "CXXConversionDecl":
        return "self"
    if operator := re.fullmatch(r"operator([^\w(]+)", method["name"]):
        return f"self {operator[1]} {arguments}"
    return f"self.{method['name']}({arguments})"


def public_members(record):
    is_public = record["tagUsed"] == "struct"
    for node in record.get("inner", []):
        if node["kind"] == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif is_public:
            yield node


def is_boilerplate(node):
    """In an op, also the builders that every op has, and the twins that take a location."""
    if node["kind"] != "CXXMethodDecl" or BOILERPLATE.match(node["name"]):
        return True
    return node["name"] == "create" and bool(re.search("ImplicitLoc|NamedAttribute", type_of(node)))


def initialisers(record, name, links):
    """An aggregate may be initialised by position or by name."""
    fields = children(record, "FieldDecl")
    parameters = [f"{type_of(field)} {field['name']}" for field in fields]
    for form in ("{0}", ".{0} = {0}"):
        values = ", ".join(form.format(field["name"]) for field in fields)
        yield function(links, name, parameters, f"{name}{{{values}}}")


def of_class(record, name, links):
    members, facts = list(public_members(record)), record["definitionData"]
    if any("::mlir::Op<" in type_of(base) for base in record.get("bases", [])):
        members = [node for node in members if not is_boilerplate(node)]
    if facts.get("isAbstract"):
        members = [node for node in members if node["kind"] != "CXXConstructorDecl"]
    if name.endswith("Dialect"):
        members = []
    uses = [use for node in members for use in of_declaration(node, name, links)]
    if facts.get("isAggregate"):
        uses += initialisers(record, name, links)
    return [f"struct Uses{next(numbers)} : {name} {{", *(f"  {use}" for use in uses), "};"]
