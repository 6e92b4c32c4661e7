"""Escape corpus text for display in a terminal or a page."""

import json
import re

# Control codes, line separators, bidirectional overrides and lone surrogates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str, keep: str = "") -> str:
    """Replace each control character that is not in `keep` with its JSON escape."""
    return _CONTROL_CHARACTER.sub(lambda m: m[0] if m[0] in keep else json.dumps(m[0])[1:-1], text)
