"""Finds the spans of person names in Latin script."""

import re
from collections.abc import Iterator

from rgfast.tokenization.slots import lexicon, name_cues
from rgfast.tokenization.slots.lexicon import WordClass, classify_word
from rgfast.tokenization.slots.name_rating import NameCandidate, rate_name
from rgfast.tokenization.slots.noun_context import is_noun_context
from rgfast.tokenization.slots.values import (
    LATIN,
    Certainty,
    Value,
    get_left_context,
    get_right_context,
)

_LETTERS = rf"[{LATIN}\u0300-\u036f]"
NAME_WORD = re.compile(
    rf"(?<![{LATIN}\d])(?<![{LATIN}]['’])(?:[OoDd]['’](?={_LETTERS}{{3}}))?{_LETTERS}++(?:-{_LETTERS}++){{0,2}}+"
    r"(?!\d|['’](?:t|re|ve|m)\b)"
)
_GREETING_WORDS = lexicon.parse_word_set("hi hiya hello hey dear")
_CUE_WORDS = (
    lexicon.parse_word_set("mr mrs ms mx dr prof miss mister doctor professor name surname")
    | _GREETING_WORDS
)
_FORMS_OF_ADDRESS = lexicon.parse_word_set(
    """sir madam maam mam miss team customer friend folks guys everybody support agent member user
    valued buddy dude mate man boss honey baby darling dear mom mum dad god lord jesus christ mr mrs
    ms dr alright okey lol haha hmm umm yup huh gonna wanna gotta"""
)
_PARTICLES = lexicon.parse_word_set("van von de der den del da di du la le al el bin ibn dos")
_MODAL_NAMES = ("will", "may")
NON_NAME_WORDS = (lexicon.FUNCTION_WORDS | _FORMS_OF_ADDRESS).difference(_MODAL_NAMES)
_MAX_NAME_WORDS = 4


def find_english_names(text: str) -> Iterator[Value]:
    words = NAME_WORD.findall(text)
    folded = [word.lower() for word in words]
    candidates = [
        index
        for index, word in enumerate(folded)
        if word not in NON_NAME_WORDS
        and (classify_word(word) is not WordClass.WORD or _may_be_name(words, folded, index))
    ]
    if not candidates:
        return
    is_english, matches = lexicon.is_english_text(words), list(NAME_WORD.finditer(text))
    position = 0
    for match in map(matches.__getitem__, candidates):
        if match.start() >= position and (name := _match_name(text, match, is_english)):
            position = name.end
            yield name


def can_begin_name(word: str) -> bool:
    """Return whether `word` may be a name, or a cue such as "Mr" that makes the next word one."""
    folded = word.lower()
    if folded in NON_NAME_WORDS or classify_word(folded) is not WordClass.WORD:
        return folded not in NON_NAME_WORDS or folded in _CUE_WORDS - _GREETING_WORDS
    is_uncommon = word.istitle() and not lexicon.is_frequent_word(folded)
    return folded in _CUE_WORDS or is_uncommon or _may_be_name([word], [folded], 0)


def _may_be_name(words: list[str], folded: list[str], index: int) -> bool:
    """Return whether a dictionary word follows a cue, or is capitalized and also a given name."""
    if not _CUE_WORDS.isdisjoint(folded[max(0, index - 2) : index]):
        return words[index].istitle() or folded[index - 1] not in _GREETING_WORDS
    return words[index].istitle() and folded[index] in lexicon.load_international_names()[0]


def is_name_word(word: str) -> bool:
    """Return whether `word` can be a name where one is expected, as after "my name is"."""
    folded = word.lower()
    if folded in lexicon.FUNCTION_WORDS:
        return folded in _MODAL_NAMES and word.istitle()
    if folded in _FORMS_OF_ADDRESS or len(word) < 2:
        return False
    return (
        classify_word(folded) is not WordClass.WORD
        or word.istitle()
        or lexicon.is_listed_name(folded)
    )


def extend_name(text: str, first: re.Match[str], *, is_expected: bool = False) -> int:
    """Return the end of the name that begins with `first`, after its middle names and surname."""
    end = position = first.end()
    for _ in range(_MAX_NAME_WORDS):
        if text[position : position + 1] != " " or not (
            match := NAME_WORD.match(text, position + 1)
        ):
            break
        word, position = match[0], match.end()
        if len(word) == 1 and word not in "IAia":
            position += text[position : position + 1] == "."
        elif end > first.end() and classify_word(word.lower()) is WordClass.WORD:
            break
        elif _continues_name(text, match, first[0], is_expected and end == first.end()):
            end = position
        elif word.lower() not in _PARTICLES:
            break
    return end


def _continues_name(text: str, match: re.Match[str], first_word: str, is_expected: bool) -> bool:
    word, folded = match[0], match[0].lower()
    if (
        folded in lexicon.FUNCTION_WORDS
        or folded in _FORMS_OF_ADDRESS
        or (folded in _PARTICLES and word.islower())
    ):
        return False
    if first_word[0].isupper() and word.islower() and not is_expected:
        return classify_word(folded) is WordClass.SURNAME and not lexicon.is_english_word(folded)
    word_class = classify_word(folded)
    if word.isupper() and not first_word.isupper() and word_class is WordClass.UNKNOWN:
        return False  # a code
    if word_class is not WordClass.WORD:
        return (
            word_class is not WordClass.UNKNOWN
            or word[0].isupper()
            or not lexicon.is_misspelling(folded)
        )
    is_frequent = lexicon.is_frequent_word(folded)
    right = get_right_context(text, match.end())
    ends_clause, has_predicate = (
        bool(name_cues.CLAUSE_END.match(right)),
        bool(name_cues.PERSON_PREDICATE.match(right)),
    )
    if folded in lexicon.load_census_names()[1] or (
        first_word.islower() and lexicon.is_surname(folded)
    ):
        return word.istitle() or ends_clause or is_expected or has_predicate
    if folded in lexicon.CALENDAR_WORDS or folded in ("username", "email", "account", "zip", "id"):
        return False
    if word.istitle():
        return (
            not is_frequent
            or lexicon.is_surname(folded)
            or (ends_clause and lexicon.is_listed_name(folded))
        )
    return not is_frequent and ends_clause and first_word.islower() and is_expected


def _match_name(text: str, first: re.Match[str], is_english: bool) -> Value | None:
    start = first.start()
    left = get_left_context(text, start)[-48:]
    title = name_cues.TITLE.search(left)
    if not title and lexicon.is_listed_name(first[0]) and not lexicon.is_frequent_word(first[0]):
        title = re.search(r"\bmiss $", left)  # in lower case it is usually the verb
    if (title or name_cues.NAME_INTRODUCTION.search(left)) and (
        is_name_word(first[0]) or (title and first[0].lower() not in lexicon.FUNCTION_WORDS)
    ):
        end = extend_name(text, first, is_expected=not title)
        start -= len(title[0]) if title else 0
        return Value(start, end, text[start:end], "name")
    word_class = classify_word(first[0].lower())
    if word_class is WordClass.WORD and not is_name_word(first[0]):
        return None
    end = extend_name(text, first)
    name, right = text[start:end], get_right_context(text, end)
    certainty = rate_name(NameCandidate(name, left, right), is_english=is_english)
    if (
        certainty is not None
        and certainty < Certainty.CERTAIN
        and is_noun_context(text, start, end)
    ):
        certainty = Certainty.POSSIBLE if " " in name and certainty else None
    return None if certainty is None else Value(start, end, name, "name", certainty)
