"""The targets that are given as text, such as `always:1`, and not as a file."""

_KINDS = ("always", "action", "rule", "function", "probability", "column")


def prefixed(form: object) -> tuple[str, str]:
    """Return such a target's kind and the rest of its text, and two empty texts for any other."""
    kind, colon, rest = form.partition(":") if isinstance(form, str) else ("", "", "")
    return (kind, rest.strip()) if colon and kind in _KINDS else ("", "")
