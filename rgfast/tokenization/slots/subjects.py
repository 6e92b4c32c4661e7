"""The subject of a conversation, as the noun phrases of the customer's turns."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.values import BLANK, HAN, HAN_CHARACTER

PRICE_QUESTION = re.compile(
    r"\b(?:how much|pric(?:e|es|ed|ing)|costs?|charge|fees?|quote|expensive"
    r"|(?:go|sell|retail|rate)\w{0,3} for)\b"
    r"|多少[钱元]|价[格钱位]|[售报单]价|什么价|几[块元]|怎么卖|收费|费用|贵",
    re.I,
)
_FIRST_PERSON = re.compile(r"\b(?:my|our|(?:i|we) have|(?:am|was|did|have) i)\b|我(?![想要])", re.I)
# Words that frame a question and do not say what it is about.
_FRAMING_WORDS = lexicon.parse_word_set(
    """price priced pricing cost costing charge charging fee quote rate expensive cheap pay spend
    sell selling sale retail run ask asking buy buying purchase want wanted need know tell say
    give check confirm find look looking see wonder wondering curious interested think thinking
    help question quick info information current currently today moment nowadays actually
    exactly roughly total usual usually normally typically long take good morning afternoon
    evening great kindly idea policy rule window period time item name make use thing money
    damage tag list amount website site store shop online dollar tax
    多少 多少钱 钱 元 块 价格 价钱 价位 报 不 你 们 家 啥 下 个 花 售价 报价 单价 价 费用
    收费 贵 卖 买 要 想 问 请问 问下 一下 知道 告诉 现在 目前 你好 您好 谢谢 麻烦 需要 可以
    是 有 能 请 帮 查 查查 看 看看 大概 咨询 了解 想要 想买 购买 这款 那款 款 一个 一台 亲
    好"""
)
_PHRASE_OPENERS = lexicon.parse_word_set(
    "the a an your this that these those of to for in on with about per"
)
_CLAUSE = re.compile(r"[^.!?;,。！？；，\n]++(?:[.,](?=\d)[^.!?;,。！？；，\n]++)*+[?？]?")
_WORD = re.compile(rf"[^\W_{HAN}]++(?:['’][a-z]{{1,2}}\b)?|{BLANK}+")
_IDIOM = re.compile(
    r"\b(?:sets? \w+ back|these days|right now|all right|good day)\b|[卖要]?多少[钱元]|贵不贵", re.I
)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|e|y|(?<!s)s)$")
_CHINESE_FUNCTION_TAGS = ("r", "u", "p", "c", "d", "y", "e", "o", "zg", "x")
_MAX_TURNS = 16
_MAX_TURN_LENGTH = 2_000


class Phrase(NamedTuple):
    """Adjacent content words. A nominal phrase follows a determiner or a preposition."""

    terms: frozenset[str]
    is_nominal: bool


class Subject:
    """The terms of a customer's turns, given newest first and analyzed on demand."""

    def __init__(self, turns: Iterable[str]) -> None:
        self._turns = [turn[-_MAX_TURN_LENGTH:] for turn in islice(turns, _MAX_TURNS)]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*map(extract_terms, self._turns))

    @cached_property
    def is_price_question(self) -> bool:
        return bool(self._turns and PRICE_QUESTION.search(self._turns[0]))

    @cached_property
    def is_personal(self) -> bool:
        """Whether the last turn, or its clause that asks a price, is about the customer's own."""
        turn = "".join(self._turns[:1])
        clauses = list(filter(PRICE_QUESTION.search, _CLAUSE.findall(turn))) or [turn]
        return any(map(_FIRST_PERSON.search, clauses))

    @cached_property
    def is_question(self) -> bool:
        """Whether the last turn is a question that names its own subject."""
        turn = self._turns[0] if self._turns else ""
        return bool(re.search(r"[?？吗]|^(?:how|what|when)\b", turn, re.I) and extract_terms(turn))

    @cached_property
    def focus_turn(self) -> str:
        """The latest turn that has a content word, or else the latest turn."""
        return next(filter(extract_terms, self._turns), "".join(self._turns[:1]))

    @cached_property
    def focus(self) -> list[Phrase]:
        """The phrases of `focus_turn`: of its price question or its questions, if they have any."""
        clauses = _CLAUSE.findall(self.focus_turn)
        price_questions = [clause for clause in clauses if PRICE_QUESTION.search(clause)]
        questions = [clause for clause in clauses if clause[-1] in "?？"]
        for selection in (price_questions, questions, clauses):
            if phrases := [phrase for clause in selection for phrase in _split_phrases(clause)]:
                return phrases
        return []

    @cached_property
    def focus_terms(self) -> frozenset[str]:
        return frozenset().union(*(phrase.terms for phrase in self.focus))

    def find_unmatched_terms(self, other_terms: frozenset[str]) -> frozenset[str]:
        """Return the focus terms that `other_terms` lacks, apart from free-standing verbs."""
        phrases = (p.terms for p in self.focus if p.is_nominal or p.terms & other_terms)
        return frozenset().union(*phrases) - other_terms


def extract_terms(text: str) -> frozenset[str]:
    """Return the stems of the content words of `text`."""
    return frozenset(term for term, _ in _iter_terms(text[:_MAX_TURN_LENGTH]) if term)


def _split_phrases(clause: str) -> Iterator[Phrase]:
    terms: set[str] = set()
    is_nominal = False
    for term, opens_phrase in (*_iter_terms(clause), ("", False)):
        if term:
            terms.add(term)
            is_nominal = is_nominal or opens_phrase
        else:
            if terms:
                yield Phrase(frozenset(terms), is_nominal)
            terms, is_nominal = set(), opens_phrase


def _iter_terms(text: str) -> Iterator[tuple[str, bool]]:
    """Yield (stem, whether the word makes its phrase nominal). A non-content word has no stem."""
    text = _IDIOM.sub(BLANK, text)
    segments = lexicon.tag_chinese_words(text) if HAN_CHARACTER.search(text) else [(text, "eng")]
    for segment, tag in segments:
        if HAN_CHARACTER.match(segment):
            is_function_word = tag.startswith(_CHINESE_FUNCTION_TAGS) and (
                tag != "x" or len(segment) == 1
            )
            is_framing = segment in _FRAMING_WORDS or _FRAMING_WORDS.issuperset(segment)
            is_content = not is_function_word and not is_framing
            yield (segment, tag[0] in "nx") if is_content else ("", False)
            continue
        for token in _WORD.findall(segment):
            word = re.split("['’]", token.casefold())[0]
            is_model_letter = len(word) == 1 and token.isupper() and word not in "ai"
            is_ignored = word in lexicon.FUNCTION_WORDS or token.lower().endswith(("n't", "n’t"))
            if is_ignored or word[0] == BLANK or {word, word.removesuffix("s")} & _FRAMING_WORDS:
                yield "", word in _PHRASE_OPENERS
            elif len(word) > 1 or word.isdigit() or is_model_letter:
                yield re.sub(r"(\D)\1$", r"\1", _SUFFIX.sub("", word)), False
