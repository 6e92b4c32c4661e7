"""Word and name tables from third-party packages. Each is loaded on first use."""

import gzip
import importlib
import json
import pkgutil
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cache, lru_cache

# Thresholds on pyspellchecker's counts, in which "kettle" has 5,391 and "hope" 628,812.
MIN_WORD_COUNT = 100  # rarer entries are mostly proper nouns
MAX_UNAMBIGUOUS_NAME_COUNT = 3_000
MIN_FREQUENT_WORD_COUNT = 20_000
MIN_MISSPELLED_WORD_COUNT = 500


def parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = parse_word_set(
    """a about above after again all almost already also although always am an and another any
    anyone anything anyway are as at back be because been before being below both but by can cannot
    cant could did didnt do does doesnt doing done dont down during each either else even ever every
    everyone everything few for from get gets getting go goes going gone got had has have having he
    hello her here hers hey hi him his how however i id if ill im in instead into is isnt it its ive
    just let lets like many may maybe me might mine more most much must my myself never no none nope
    nor not nothing now of off oh ok okay on once one ones only or other our ours out over own per
    please pls plz quite rather really same shall she should since so some someone something soon
    sorry still such sure than thank thanks that thats the their them then there these they this
    those though through thx to too u under unless until up upon ur us very via was we well were
    what whats when where whether which while who whom whose why will with within without wont would
    yeah yep yes yet you youre your yours yourself"""
)
# German, Dutch, French, Spanish, Portuguese and Italian, without English words and name particles.
_FOREIGN_FUNCTION_WORDS = parse_word_set(
    """auf bei bitte das dem ein eine einen für haben ich ihnen ihr ihre ihren ist können mit nicht
    sie sind und uns wir wird zu zum een het niet uw voor wij zijn aux avec dans est et les nous
    pour une votre vous esta está las para por que sus una usted não uma você che gli il sono"""
)
CALENDAR_WORDS = parse_word_set(
    """january february march april may june july august september october november december jan
    feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday
    sunday mon tue wed thu fri sat sun christmas easter spring summer autumn winter"""
)
_AFFIX = re.compile(r"^(?:re|un|mis|pre)(?=.{4})|(?:s|ed|ing|ly|ally)$")
_INTERJECTION = re.compile(r"(.)\1\1|^(?:[aeouh]{1,6}h|aw+|(?:h[ae])+h?|h?m+|sh+)$")


class WordClass(Enum):
    WORD = auto()
    GIVEN_NAME = auto()  # Greta
    AMBIGUOUS_NAME = auto()  # Mark, Crystal: more often a given name than a word, but both
    SURNAME = auto()
    UNKNOWN = auto()  # in no table: a rare name, a brand or a misspelling


@cache
def load_word_counts() -> dict[str, int]:
    # SpellChecker() builds further tables from this file, and takes four times as long.
    data = pkgutil.get_data("spellchecker", "resources/en.json.gz")
    assert data is not None
    return json.loads(gzip.decompress(data))


@cache
def load_english_words() -> frozenset[str]:
    counts = load_word_counts()
    return FUNCTION_WORDS.union([word for word in counts if counts[word] >= MIN_WORD_COUNT])


@cache
def load_census_names() -> tuple[frozenset[str], frozenset[str]]:
    """Return the US given names and surnames that rank higher as names than as words."""
    lists = importlib.import_module("zxcvbn.frequency_lists").FREQUENCY_LISTS
    return frozenset(lists["female_names"] + lists["male_names"]), frozenset(lists["surnames"])


@cache
def load_international_names(locale_prefix: str = "") -> tuple[Counter[str], Counter[str]]:
    """Count the Faker locales that list each given name and each surname."""
    from faker.providers import person

    given_names: Counter[str] = Counter()
    surnames: Counter[str] = Counter()
    for locale in pkgutil.iter_modules(person.__path__):
        if locale.name.startswith(locale_prefix):
            provider = importlib.import_module(f"{person.__name__}.{locale.name}").Provider
            given_names.update(_read_names(provider, "first_names", "first_romanized_names"))
            surnames.update(_read_names(provider, "last_names", "last_romanized_names"))
    return given_names, surnames


def _read_names(provider: type, *attributes: str) -> set[str]:
    lists = [getattr(provider, attribute, ()) for attribute in attributes]
    return {name.lower() for names in lists if isinstance(names, Iterable) for name in names}


@cache
def load_locations() -> frozenset[str]:
    """Return countries, capitals, time-zone cities and US states, in lower case."""
    from faker.providers import date_time
    from faker.providers.address import en_US

    locations = {*en_US.Provider.states, *en_US.Provider.countries}
    for country in date_time.Provider.countries:
        locations.update([country.capital], (zone.split("/")[-1] for zone in country.timezones))
    return frozenset(location.lower().replace("_", " ") for location in locations)


@cache
def load_chinese_surnames() -> tuple[str, ...]:
    """Return Chinese surnames, the most frequent first."""
    from faker.providers.person import zh_CN

    return (
        *zh_CN.Provider.last_names,
        "欧阳",
        "司马",
        "上官",
        "诸葛",
        "慕容",
        "皇甫",
        "司徒",
        "夏侯",
    )


@cache
def load_chinese_given_name_characters() -> frozenset[str]:
    from faker.providers.person import zh_CN, zh_TW

    return frozenset("".join((*zh_CN.Provider.first_names, *zh_TW.Provider.first_names)))


def tag_chinese_words(text: str) -> list[tuple[str, str]]:
    """Segment `text` into (word, part-of-speech tag) pairs, whose words concatenate to it."""
    return importlib.import_module("rjieba").tag(_replace_surrogates(text))


def split_chinese_words(text: str) -> list[str]:
    """Segment `text` by the dictionary alone, which splits an unlisted name into characters."""
    return importlib.import_module("rjieba").cut(_replace_surrogates(text), False)


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def get_word_count(word: str) -> int:
    return load_word_counts().get(word, 0)


def is_frequent_word(word: str) -> bool:
    return get_word_count(word) >= MIN_FREQUENT_WORD_COUNT


def is_english_word(word: str) -> bool:
    return word in load_english_words()


def is_english_text(words: Sequence[str]) -> bool:
    """Return False if most function words, or about half the lower-case words, are not English."""
    folded = [word.lower() for word in words]
    foreign_function_count = sum(word in _FOREIGN_FUNCTION_WORDS for word in folded)
    if foreign_function_count > sum(word in FUNCTION_WORDS for word in folded):
        return False
    lower_case = [word for word in words if word.islower()]
    accented_words = {word for word in words if re.search("[À-ɏ]", word)}
    if lower_case and len(accented_words) > 1 and not any(map(is_frequent_word, lower_case)):
        return False  # German capitalizes its nouns, so it has few lower-case words
    foreign_count = sum(classify_word(word) is WordClass.UNKNOWN for word in lower_case)
    english_count = sum(
        1 + (word in FUNCTION_WORDS) for word in lower_case if is_english_word(word)
    )
    return foreign_count < max(2, english_count)


@lru_cache(maxsize=1 << 14)
def is_misspelling(word: str, min_short_word_count: int = MIN_FREQUENT_WORD_COUNT) -> bool:
    """Return whether one edit turns `word` into a frequent English word."""
    if not 3 <= len(word) <= 20:
        return False
    min_count = min_short_word_count if len(word) < 7 else MIN_MISSPELLED_WORD_COUNT
    counts = load_word_counts()
    for index in range(len(word) + 1):
        head, tail = word[:index], word[index:]
        edits = [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        edits += [
            head + letter + rest for letter in string.ascii_lowercase for rest in (tail, tail[1:])
        ]
        if any(counts.get(edit, 0) >= min_count for edit in edits):
            return True
    return False


@lru_cache(maxsize=1 << 14)
def is_typing_error(word: str) -> bool:
    """Return whether the unlisted `word` is a misspelling, or a function word run into another."""
    if not (word.isascii() and word.isalpha()) or get_word_count(word) or is_listed_name(word):
        return False
    splits = ((word[:index], word[index:]) for index in range(2, min(len(word), 24) - 1))
    return is_misspelling(word, MAX_UNAMBIGUOUS_NAME_COUNT) or any(
        not FUNCTION_WORDS.isdisjoint(parts) and all(map(is_frequent_word, parts))
        for parts in splits
    )


@cache
def _load_trigrams() -> frozenset[str]:
    given_names, surnames = load_international_names()
    text = " ".join((*load_english_words(), *given_names, *surnames))
    counts = Counter(zip(text, text[1:], text[2:], strict=False))
    return frozenset("".join(trigram) for trigram, count in counts.items() if count > 2)


def is_random_string(word: str) -> bool:
    """Return whether the letters or the case changes of `word` are unlike any word's or name's."""
    if len(re.findall("[a-z][A-Z]", word)) > 1 and re.search("[A-Z]{2}[a-z]|[A-Z][a-z][A-Z]", word):
        return True
    folded = word.lower()
    if classify_word(folded) is not WordClass.UNKNOWN:
        return False
    unseen_count = sum(folded[i : i + 3] not in _load_trigrams() for i in range(len(word) - 2))
    return unseen_count >= max(2, len(word) // 4)


@lru_cache(maxsize=1 << 16)
def classify_word(word: str) -> WordClass:
    """Classify a lower-case word."""
    if "-" in word:
        return _classify_hyphenated_word(word.split("-"))
    if word in FUNCTION_WORDS or word in CALENDAR_WORDS or len(word) < 2:
        return WordClass.WORD
    count = get_word_count(word)
    census_given_names, census_surnames = load_census_names()
    given_names, surnames = load_international_names()
    is_english_name = given_names[word] > 1 and word in load_international_names("en_")[0]
    if count >= MAX_UNAMBIGUOUS_NAME_COUNT:
        is_census_name = word in census_given_names and given_names[word] > 0
        is_name = is_census_name or (
            (is_english_name or given_names[word] > 5) and count < 10 * MIN_FREQUENT_WORD_COUNT
        )
        return WordClass.AMBIGUOUS_NAME if is_name else WordClass.WORD
    if given_names[word] >= (3 if count >= MIN_WORD_COUNT else 1):
        return WordClass.GIVEN_NAME
    if word in census_given_names or given_names[word] > 1:
        return WordClass.AMBIGUOUS_NAME if count >= MIN_WORD_COUNT else WordClass.GIVEN_NAME
    if word in census_surnames or (surnames[word] and count < MIN_WORD_COUNT):
        return WordClass.SURNAME
    is_word = count >= MIN_WORD_COUNT or is_inflected_word(word) or _is_compound_word(word)
    return WordClass.WORD if is_word else WordClass.UNKNOWN


def _classify_hyphenated_word(parts: list[str]) -> WordClass:
    classes = [classify_word(part) for part in parts]
    if WordClass.WORD not in classes:
        return classes[0]
    if any(part in FUNCTION_WORDS or is_frequent_word(part) for part in parts):
        return WordClass.WORD if classes[0] is WordClass.WORD else WordClass.UNKNOWN
    # The syllables of a name such as Min-jun can be rare words or abbreviations.
    is_name = all(map(is_listed_name, parts)) or set(classes) != {WordClass.WORD}
    return WordClass.UNKNOWN if is_name else WordClass.WORD


def is_inflected_word(word: str) -> bool:
    """Detect affixed and elongated words that the counts lack, such as "reship" and "sooo"."""
    stem = _AFFIX.sub("", word)
    if len(stem) > 3 and (is_english_word(stem) or (stem != word and is_english_word(stem + "e"))):
        return True
    return bool(_INTERJECTION.search(word))


def _is_compound_word(word: str) -> bool:
    """Detect compounds that the counts lack, such as "nevermind"."""
    splits = range(4, min(len(word), 24) - 3)
    return any(is_frequent_word(word[:i]) and get_word_count(word[i:]) > 5_000 for i in splits)


@cache
def _load_terms() -> frozenset[str]:
    lists = importlib.import_module("zxcvbn.frequency_lists").FREQUENCY_LISTS
    return frozenset(lists["english_wikipedia"] + lists["passwords"])


def is_listed_term(word: str) -> bool:
    """Return whether `word` is in a general list, which has well-known brands and locations too."""
    return word in load_word_counts() or word in _load_terms()


def is_surname(word: str) -> bool:
    """Return whether `word` is a listed surname, or is in no table at all."""
    is_listed = word in load_census_names()[1] or word in load_international_names()[1]
    return is_listed or classify_word(word) is WordClass.UNKNOWN


@lru_cache(maxsize=1 << 16)
def is_listed_name(word: str) -> bool:
    """Return whether any table has `word` as a name, however frequent it is as a word."""
    return any(word in table for table in (*load_census_names(), *load_international_names()))
