"""Writes the character tables of the word rule as C++, from Python's Unicode database.

Usage: python make_unicode_tables.py OUTPUT
"""

import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path

PAGE_SIZE = 128
SEPARATOR, WORD_PART, STANDALONE_WORD = range(3)
HAN_AND_KANA = ("CJK ", "IDEOGRAPHIC ", "HANGZHOU ", "HIRAGANA", "KATAKANA", "HENTAIGANA")


def get_role(character: str) -> int:
    """Return the role of a folded character in word splitting."""
    category = unicodedata.category(character)[0]
    if category not in "LMN":
        return SEPARATOR
    name = unicodedata.name(character, "")
    if category == "M":
        return SEPARATOR if "VARIATION SELECTOR" in name else WORD_PART
    return STANDALONE_WORD if name.startswith(HAN_AND_KANA) else WORD_PART


def get_canonical_pair(character: str) -> str | None:
    """The two characters that canonical composition turns into this one."""
    parts = unicodedata.normalize("NFD", character)
    if len(parts) < 2 or unicodedata.normalize("NFC", character) != character:
        return None
    if len(decomposition := unicodedata.decomposition(character).split()) == 2:
        return "".join(chr(int(code, 16)) for code in decomposition)
    return unicodedata.normalize("NFC", parts[:-1]) + parts[-1]  # Hangul has up to three parts


def format_array(declaration: str, values: Iterable[object]) -> str:
    items = ",\n".join(map(str, values)).replace("(", "{").replace(")", "}")
    return f"constexpr {declaration}[] = {{\n{items}}};\n"


def generate_tables() -> str:
    assigned = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) not in ("Cn", "Co", "Cs")
    ]
    compositions = sorted(
        (ord(pair[0]), ord(pair[1]), ord(character))
        for character in assigned
        if (pair := get_canonical_pair(character))
    )
    second_code_points = {second for _, second, _ in compositions}
    expansions: list[int] = []
    expansion_offsets: dict[str, int] = {}

    def add_expansion(character: str, text: str) -> tuple[int, int]:
        if text == character:
            return 0, 0
        if text not in expansion_offsets:
            expansion_offsets[text] = len(expansions)
            expansions.extend(map(ord, text))
        return expansion_offsets[text], len(text)

    characters = {(SEPARATOR, 0, 0, 0, (0, 0), (0, 0), (0, 0)): 0}
    entry_indices = [0] * (sys.maxunicode + 1)
    for character in assigned:
        entry = (
            get_role(character),
            unicodedata.combining(character),
            int(ord(character) in second_code_points),
            int(character.isspace()),
            add_expansion(character, unicodedata.normalize("NFD", character)),
            add_expansion(character, unicodedata.normalize("NFKD", character)),
            add_expansion(character, character.casefold()),
        )
        entry_indices[ord(character)] = characters.setdefault(entry, len(characters))

    pages: dict[tuple[int, ...], int] = {}
    page_of = [
        pages.setdefault(tuple(entry_indices[start : start + PAGE_SIZE]), len(pages))
        for start in range(0, len(entry_indices), PAGE_SIZE)
    ]
    return "".join(
        [
            f'constexpr char kUnicodeVersion[] = "{unicodedata.unidata_version}";\n',
            f"constexpr char32_t kPageSize = {PAGE_SIZE};\n",
            format_array("uint16_t kPageOf", page_of),
            format_array(
                "uint16_t kPages", (entry_index for page in pages for entry_index in page)
            ),
            format_array("Character kCharacters", characters),
            format_array("char32_t kExpansions", expansions),
            format_array("Composition kCompositions", compositions),
        ]
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(generate_tables(), encoding="ascii")
