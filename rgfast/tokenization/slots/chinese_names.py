"""Chinese person names, from cue phrases, surnames and the segmenter's tags."""

import re
from functools import cache, lru_cache
from itertools import accumulate, pairwise

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.noun_context import is_noun_context
from rgfast.tokenization.slots.values import HAN, Certainty, Value

CHINESE_INTRODUCTION = "我叫|我是|本人|姓名[是为：:]?|名字[是叫：:]"
_STRONG_CUE = re.compile(
    r"(?:叫|姓名|名字|收[件货]人|签收人|联系人|持卡人|户名|户主|尊敬的|客服|专员|同事|亲爱的|请找"
    r"|安排|转接|转交?给|——|快递员|配送员|工程师)[是为：:]? ?"
)
_STRONG_BEFORE = re.compile(_STRONG_CUE.pattern + "$")
_STRONG_AFTER = re.compile(
    r"[，,]? ?[您你]好|(?:[上下]午|[今明]天|稍后)?[为帮给替]您|跟进|负责|(?:本人|已)?[签代]收"
    r"|[会将](?:尽快|稍后)?[与和跟]?您?(?:联系|回电|上门)"
)
_WEAK_BEFORE = re.compile(rf"(?:^|[^{HAN}]|[是由给找与和]|好的?|谢谢|联系|亲爱的|经理|主管|师傅)$")
_WEAK_AFTER = re.compile(rf"$|[^{HAN}]|[的会将已在]")
_CLAUSE_START = re.compile(rf"(?<![{HAN}])|(?<=[您你]好|抱歉|意思|谢谢|好的)")
_CLAUSE_END = re.compile(rf"(?![{HAN}])")
_TITLE = re.compile("先生|女士|小姐|太太|师傅|经理|主管|老师|同学|医生|阿姨|总(?![是共计部结之算])")
# Grammatical characters, which end a name.
_NAME_CHARACTER = (
    "(?:(?![的了是在吗呢吧啊呀啦哦哟噢嘛您你我他她们这那不没就也都很还会已请把被"
    f"给和与为说要想到个])[{HAN}])"
)
_COMMON_SURNAME_COUNT = 100
# The dictionary tags many words, such as 谢谢, as names. Few of those begin with these surnames.
_UNAMBIGUOUS_SURNAMES = "王李张刘陈杨赵吴徐孙朱郭郑宋韩冯邓曹彭蒋蔡潘袁吕姚"


@cache
def _compile_name_pattern() -> re.Pattern[str]:
    """Match the longest candidate at each position, without consuming it."""
    surnames = lexicon.load_chinese_surnames()
    compound = "|".join(surname for surname in surnames if len(surname) > 1)
    single = "".join(surname for surname in surnames if len(surname) == 1)
    return re.compile(
        rf"(?=(?P<surname>{compound}"
        rf"|(?={_NAME_CHARACTER})[{single}小阿老])(?P<given>{_NAME_CHARACTER}{{0,2}}))"
    )


def is_chinese_name(text: str) -> bool:
    """Return whether the whole of `text` has the form of a name."""
    match = _compile_name_pattern().match(text)
    return bool(match and match["given"] and match.end("given") == len(text))


def find_chinese_names(text: str) -> list[Value]:
    """Return disjoint names. Of two candidates that overlap, the more certain is kept."""
    offsets = accumulate(map(len, lexicon.split_chinese_words(text)), initial=0)
    word_ends = dict(pairwise(offsets))  # by start offset
    for cue in _STRONG_CUE.finditer(text):  # the segmenter may join a cue and a surname
        word_ends.setdefault(cue.end(), cue.end() + 1)
    matches = (m for m in _compile_name_pattern().finditer(text) if m.start() in word_ends)
    candidates = filter(None, (_match_name(text, match, word_ends) for match in matches))
    names: list[Value] = []
    for name in candidates:
        if not names or name.start >= names[-1].end:
            names.append(name)
        elif name.certainty > names[-1].certainty:
            names[-1] = name
    return names


def _match_name(text: str, match: re.Match[str], word_ends: dict[int, int]) -> Value | None:
    """Return the longest name that begins with the surname of `match`."""
    surname, (start, surname_end) = match["surname"], match.span("surname")
    first_word = text[start : word_ends[start]]
    is_word = len(first_word) > len(surname) and not _is_dictionary_name(first_word, surname)
    for end in range(surname_end, match.end("given") + 1):
        if title := _TITLE.match(text, end):
            has_name_form = end == surname_end or _has_name_form(surname, text[surname_end:end])
            if has_name_form and (not is_word or end > word_ends[start]):
                return Value(start, title.end(), text[start : title.end()], "name")
    names = []
    for end in range(match.end("given"), surname_end, -1):
        if end in word_ends or end == len(text) or _STRONG_AFTER.match(text, end):
            certainty = _rate_name(text, start, surname_end, end)
            # 林子 is a word, but 林子轩 is a name where the context expects one.
            is_expected = certainty is Certainty.CERTAIN or (
                (end > word_ends[start] or _is_tagged_as_name(first_word))
                and first_word != surname * 2
                and _is_vocative(text, start, end)
            )
            if certainty is not None and (not is_word or (end - start > 2 and is_expected)):
                names.append(Value(start, end, text[start:end], "name", certainty))
    return max(names, key=lambda name: name.certainty > Certainty.POSSIBLE, default=None)


def _is_vocative(text: str, start: int, end: int) -> bool:
    return bool(_CLAUSE_START.match(text, start) and _CLAUSE_END.match(text, end))


def _is_dictionary_name(word: str, surname: str) -> bool:
    """Return whether the dictionary entry `word` is a name (张伟) and not a word (高兴)."""
    if _TITLE.fullmatch(word, len(surname)):
        return True
    if not _is_tagged_as_name(word):
        return False
    if len(word) == 2:
        return surname in _UNAMBIGUOUS_SURNAMES or (
            surname in "小老" and word[1] in _UNAMBIGUOUS_SURNAMES
        )
    ends_with_word = len(lexicon.split_chinese_words(word[1:])) == 1  # as 张嘴巴 does
    return (surname in _UNAMBIGUOUS_SURNAMES and not ends_with_word) or _has_name_characters(
        word[len(surname) :]
    )


@lru_cache(maxsize=1 << 14)
def _is_tagged_as_name(text: str) -> bool:
    return [tag for _, tag in lexicon.tag_chinese_words(text)] in (["nr"], ["nrfg"])


def _has_name_characters(given_name: str) -> bool:
    return lexicon.load_chinese_given_name_characters().issuperset(given_name)


def _has_name_form(surname: str, given_name: str) -> bool:
    return (
        len(surname) > 1
        or _is_tagged_as_name(surname + given_name)
        or _has_name_characters(given_name)
    )


def _rate_name(text: str, start: int, surname_end: int, end: int) -> Certainty | None:
    surname, given_name = text[start:surname_end], text[surname_end:end]
    left = text[max(0, start - 6) : start]
    is_delimited = bool(_WEAK_AFTER.match(text, end) or _STRONG_AFTER.match(text, end))
    is_cued_before = _STRONG_BEFORE.search(left) or left.endswith("我是")
    if (is_cued_before and is_delimited) or (
        _STRONG_AFTER.match(text, end) and _WEAK_BEFORE.search(left)
    ):
        return Certainty.CERTAIN
    if is_noun_context(text, start, end):
        return None
    is_common = (
        len(surname) > 1 or surname in lexicon.load_chinese_surnames()[:_COMMON_SURNAME_COUNT]
    )
    is_plausible = _has_name_characters(given_name) or (is_common and len(given_name) == 2)
    if is_plausible and _is_vocative(text, start, end):
        return Certainty.LIKELY
    evidence = (
        is_common,
        surname in _UNAMBIGUOUS_SURNAMES or len(surname) > 1,
        len(given_name) == 2,
        _has_name_characters(given_name),
        _is_tagged_as_name(surname + given_name),
        bool(is_cued_before or (is_delimited and _WEAK_BEFORE.search(left))),
        is_common
        and len(given_name) == 2
        and bool(_WEAK_BEFORE.search(left) and _CLAUSE_END.match(text, end)),
    )
    if sum(evidence) >= 4:
        return Certainty.LIKELY
    return Certainty.POSSIBLE if is_common and sum(evidence) >= 2 else None
