"""Reversible escaping of CSV cells that a spreadsheet would evaluate as formulas."""

import re

_NEGATIVE_NUMBER = r"-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z"
# Leading apostrophes are part of the match, so a name that looks escaped is escaped again and stays distinct.
_FORMULA = re.compile(rf"'*(?!{_NEGATIVE_NUMBER})\s*[=+\-@]")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if `text` starts with `=`, `+`, `-` or `@` after any apostrophes and whitespace.

    Args:
        text: The content of one cell.

    Returns:
        Text that a spreadsheet does not evaluate. Negative numbers are unchanged.
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`.

    Args:
        text: The content of one CSV cell.

    Returns:
        `text` without the apostrophe that `escape_formula` adds. Other apostrophes, as in `'t Hart`, are kept.
    """
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
