"""Text in CSV cells: kept from running as a spreadsheet formula, and got back unchanged."""

import re

_FORMULA = re.compile(r"'*\s*(?!-[\d.,]+$)[=+\-@]|'*[\t\r]")  # but not a negative number


def escape_formula(text: str) -> str:
    """Text that already starts with apostrophes gets one more, so that the escape can be undone."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
