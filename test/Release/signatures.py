"""Python signatures as lists of text, and the rule by which they may grow."""

import inspect

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")


def parameters_of(function):
    """Each is `KIND name` or `KIND name=default`."""
    return [
        f"{each.kind.name} {each.name}"
        + ("" if each.default is each.empty else f"={each.default!r}")
        for each in inspect.signature(function).parameters.values()
    ]


def breaks(released, today):
    """How a call that fitted the released parameters could fail, or change its meaning, today."""
    found = []
    for place, old in enumerate(released):
        candidates = today[place : place + 1] if old.startswith(POSITIONAL) else today
        if not any(_serves(new, old) for new in candidates):
            found.append(f"it had `{old}` at place {place}, and now has {today}")
    required = [new for new in today if "=" not in new and not new.startswith("VAR_")]
    added = [new for new in required if not any(_serves(new, old) for old in released)]
    return found + [f"it now requires `{new}`" for new in added]


def _serves(new, old):
    (new_kind, new_text), (old_kind, old_text) = new.split(" ", 1), old.split(" ", 1)
    if old_kind.startswith("VAR_"):
        return new_kind == old_kind
    gained_default = new_text.startswith(f"{old_text}=")
    return new_kind in (old_kind, "POSITIONAL_OR_KEYWORD") and (
        new_text == old_text or gained_default
    )
