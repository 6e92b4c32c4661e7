"""How certain it is that a span in Latin script is a name, by its word class and its context."""

import re

from rgfast.tokenization.slots import lexicon, name_cues
from rgfast.tokenization.slots.lexicon import WordClass, classify_word
from rgfast.tokenization.slots.values import Certainty

_MIN_WIDESPREAD_LOCALES = 6
_BRAND_CASE = re.compile(r"(?!Ma?c|De|Di|La|Le)\w*[a-z][A-Z]")  # FedEx, but not McAllister


class NameCandidate:
    """`text`, and the cues in its `left` and `right` context."""

    def __init__(self, text: str, left: str, right: str) -> None:
        self.text, self.left, self.right = text, left, right
        self.first_word = text.split()[0]
        self.word, *self.other_words = text.lower().split()
        self.word_class = classify_word(self.word)
        self.locale_count = lexicon.load_international_names()[0][self.word]
        self.is_capitalized = self.first_word[0].isupper() and not self.first_word.isupper()
        self.starts_sentence = bool(name_cues.SENTENCE_START.search(left))
        self.ends_clause = bool(name_cues.CLAUSE_END.match(right))
        self.precedes_punctuation = right[:1] in ",.!"  # or the end of the text
        self.has_predicate = bool(name_cues.PERSON_PREDICATE.match(right))
        self.is_greeted = self.follows(name_cues.GREETING, name_cues.SIGN_OFF)
        self.is_introduced = self.has_predicate or self.follows(
            name_cues.SELF_INTRODUCTION, name_cues.ROLE
        )
        self.is_vocative = self.ends_clause and self.follows(
            name_cues.INTERJECTION, name_cues.CLAUSE_START
        )

    def follows(self, *cues: re.Pattern[str]) -> bool:
        return any(cue.search(self.left) for cue in cues)

    def has_surname(self) -> bool:
        return bool(self.other_words) and lexicon.is_surname(self.other_words[-1])

    def ends_with_non_word(self) -> bool:
        return bool(self.other_words) and classify_word(self.other_words[-1]) is not WordClass.WORD

    def is_location(self) -> bool:
        return self.text.lower() in lexicon.load_locations()


def rate_name(name: NameCandidate, *, is_english: bool) -> Certainty | None:
    """Return None if `name` is not a name."""
    if name.word_class is WordClass.WORD:
        return Certainty.LIKELY if _is_word_used_as_name(name) else None
    if not is_english:
        is_location = re.search(r"\b(?:de|en|a|in) $", name.left)
        is_person = name.other_words or (name.right[:1] in ",!" and not is_location)
        return (
            Certainty.LIKELY
            if name.locale_count > 1 and name.text.istitle() and is_person
            else None
        )
    if name.word_class is WordClass.GIVEN_NAME:
        return _rate_given_name(name)
    if name.word_class is WordClass.AMBIGUOUS_NAME:
        return _rate_ambiguous_name(name)
    return _rate_unlisted_name(name)


def _is_word_used_as_name(name: NameCandidate) -> bool:
    """Decide on a name that begins with a dictionary word, such as "Hope" or "Will Okafor"."""
    if not name.text.istitle():
        return False
    is_cued = name.is_greeted or name.is_introduced
    if name.ends_with_non_word():
        # At the start of a sentence, "Will Greta" and "Hope Tom" are a verb and its subject.
        return name.locale_count > 0 and (is_cued or not name.starts_sentence)
    if name.other_words:
        return name.word in lexicon.load_international_names("en_")[0] and name.has_surname()
    if name.precedes_punctuation:
        if re.search(r"\b(?:hi|hello|hey|dear) $", name.left, re.I):
            return True
        if name.left.endswith(", ") and name.word not in lexicon.CALENDAR_WORDS:
            return name.locale_count > 0 or (
                name.follows(name_cues.INTERJECTION) and lexicon.is_listed_name(name.word)
            )
    is_delimited = name.precedes_punctuation or name.right.startswith((" from", " here", " and"))
    return name.locale_count > 0 and is_cued and (is_delimited or name.has_predicate)


def _rate_given_name(name: NameCandidate) -> Certainty:
    if name.is_greeted:
        return Certainty.CERTAIN
    if name.is_introduced or name.is_vocative:
        return Certainty.LIKELY
    is_distinctive = (len(name.word) > 2 and name.locale_count > 1) or (
        len(name.word) > 4 and not lexicon.is_misspelling(name.word)
    )
    is_clear = name.is_capitalized or name.other_words or is_distinctive
    return Certainty.LIKELY if is_clear and not name.is_location() else Certainty.POSSIBLE


def _rate_ambiguous_name(name: NameCandidate) -> Certainty | None:
    """Rate a name that is also a word, such as "Mark" or "crystal"."""
    if name.is_greeted and (
        name.is_capitalized or name.ends_clause or not name.left.endswith(", ")
    ):
        return Certainty.CERTAIN
    if name.other_words or name.has_predicate:
        return Certainty.LIKELY
    has_verb = name_cues.VERB.match(name.right)
    if name.is_capitalized:
        is_imperative = name.starts_sentence and not (
            name.is_introduced or name.is_vocative or has_verb
        )
        return Certainty.POSSIBLE if is_imperative else Certainty.LIKELY
    if (name.is_vocative or name.is_introduced) and name.precedes_punctuation:
        return Certainty.LIKELY
    if name.is_vocative and name.follows(name_cues.ACKNOWLEDGEMENT):
        return Certainty.LIKELY
    if lexicon.is_frequent_word(name.word):
        return None
    if name.is_vocative or (name.is_introduced and name.ends_clause):
        return Certainty.LIKELY
    # "john approved it", but not "the headphone jack is broken"
    is_bare = name.locale_count >= _MIN_WIDESPREAD_LOCALES and not name.follows(
        name_cues.NEAR_DETERMINER
    )
    return (
        Certainty.LIKELY
        if is_bare and (has_verb or name.precedes_punctuation)
        else Certainty.POSSIBLE
    )


def _rate_unlisted_name(name: NameCandidate) -> Certainty | None:
    """Rate a surname or an unknown word, which may instead be a brand or a misspelling."""
    is_unknown = name.word_class is WordClass.UNKNOWN
    if (is_unknown and len(name.word) < 3) or _BRAND_CASE.match(name.first_word):
        return None
    if not (name.is_greeted or name.is_capitalized or name.is_vocative) and (
        name.first_word.isupper() or "-" in name.word
    ):
        return None
    is_typo = is_unknown and lexicon.is_misspelling(name.word)
    if name.is_greeted and name.is_capitalized and (name.ends_clause or not is_typo):
        return Certainty.CERTAIN
    if name.is_greeted and name.ends_clause and not (is_typo and name.left.endswith(", ")):
        return Certainty.CERTAIN
    if name.is_capitalized:
        return (
            Certainty.LIKELY if _is_capitalized_name(name, is_typo=is_typo) else Certainty.POSSIBLE
        )
    if not lexicon.get_word_count(name.word) and _is_lower_case_name(name, is_typo=is_typo):
        return Certainty.LIKELY
    return Certainty.POSSIBLE if not is_typo or name.is_vocative else None


def _is_capitalized_name(name: NameCandidate, *, is_typo: bool) -> bool:
    if name.is_location():
        return False
    if name.is_introduced or name.has_surname() or name.ends_with_non_word():
        return True
    is_unlisted = name.right[:1] in ",.!?:)" and not lexicon.is_listed_term(name.word)
    return (name.is_vocative or is_unlisted) and not (is_typo and name.starts_sentence)


def _is_lower_case_name(name: NameCandidate, *, is_typo: bool) -> bool:
    if name.has_surname():
        return not is_typo or not lexicon.is_english_word(name.other_words[-1])
    if is_typo or (not name.is_greeted and name.follows(name_cues.NEAR_DETERMINER)):
        return False  # "the calendar app from the store"
    if (
        name.is_greeted
        or name.has_predicate
        or (name.is_introduced and (name.ends_clause or name.other_words))
    ):
        return True
    is_set_off = name.precedes_punctuation and (
        name.left[-1:] in "(" or name.follows(name_cues.INTERJECTION)
    )
    return name.is_vocative and (is_set_off or name.follows(name_cues.ACKNOWLEDGEMENT))
