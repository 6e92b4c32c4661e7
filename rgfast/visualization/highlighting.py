"""Find a reply's keywords in texts and in WordPiece tokens."""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence

from rgfast.corpus.language import HAN

# Maps a keyword's folded words ("don't" has three) to its CSS classes: diffkey, simkey or both.
KeywordClasses = Mapping[tuple[str, ...], str]

# Words as a BERT splits them: a Han character, a sequence of letters, or any other character.
_WORD = re.compile(rf"(?:(?!{HAN})[^\W_]|[\u0300-\u036f])+|.", re.DOTALL)


def build_keyword_classes(**keywords: Sequence[str]) -> KeywordClasses:
    keyword_classes: dict[tuple[str, ...], str] = {}
    for css_class, keyword_list in keywords.items():
        for key in set(map(_make_key, keyword_list)):
            keyword_classes[key] = f"{keyword_classes.get(key, '')} {css_class}".strip()
    return keyword_classes


def get_keyword_class(keyword: str, keyword_classes: KeywordClasses) -> str:
    return keyword_classes.get(_make_key(keyword), "")


def highlight_text(text: str, keyword_classes: KeywordClasses) -> list[tuple[str, str]]:
    """Split `text` into `(span, css_class)`. The class is "" outside keywords."""
    words = _WORD.findall(text)
    spans = itertools.groupby(
        zip(words, _get_word_classes(words, keyword_classes), strict=True), lambda item: item[1]
    )
    return [("".join(word for word, _ in span), css_class) for css_class, span in spans]


def get_token_classes(tokens: Sequence[str], keyword_classes: KeywordClasses) -> list[str]:
    """Return for each token the CSS class of the word that contains it."""
    words: list[list[str]] = []
    for token in tokens:
        if token.startswith("##") and words:
            words[-1].append(token[2:])
        else:
            words.append([token])
    word_classes = _get_word_classes(["".join(word) for word in words], keyword_classes)
    return [css_class for word, css_class in zip(words, word_classes, strict=True) for _ in word]


def _get_word_classes(words: Sequence[str], keyword_classes: KeywordClasses) -> list[str]:
    """Return the CSS class of each word. Longer keywords take precedence."""
    folded, word_classes = tuple(map(_fold_word, words)), [""] * len(words)
    for length in sorted(set(map(len, keyword_classes))):
        for start in range(len(words) - length + 1):
            if css_class := keyword_classes.get(folded[start : start + length]):
                word_classes[start : start + length] = [css_class] * length
    return word_classes


def _make_key(keyword: str) -> tuple[str, ...]:
    return tuple(map(_fold_word, _WORD.findall(keyword)))


def _fold_word(word: str) -> str:
    """Fold case and remove accents, as an uncased BERT does."""
    letters = unicodedata.normalize("NFD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
