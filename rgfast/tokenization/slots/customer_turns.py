"""What only a customer's turn shows: the answer to a prompt, and the customer's own name."""

import re

from rgfast.tokenization.slots import english_names, lexicon, name_cues
from rgfast.tokenization.slots.chinese_names import CHINESE_INTRODUCTION, is_chinese_name
from rgfast.tokenization.slots.identifiers import SECRET_LABELS, is_secret_phrase
from rgfast.tokenization.slots.labels import find_labels
from rgfast.tokenization.slots.lexicon import WordClass
from rgfast.tokenization.slots.values import (
    HAN,
    Certainty,
    Value,
    get_left_context,
    get_right_context,
)

_NAME_PROMPT = re.compile(
    r"\b(?:(?:your|full|first|last|the account) name|name (?:on|and|or|please)"
    r"|who (?:am I|I am|I['’]m|is this))\b|姓名|贵姓|称呼|您的?名字",
    re.I,
)
_ANSWER_PREFIX = re.compile(
    r"\s{0,3}(?:(?:sure|yes|yeah|ok|okay|of course|it['’]?s|it is|that would be)\b[ ,.!:]{0,3}"
    r"|好的，?|是){0,3}",
    re.I,
)
_SHORT_ANSWER = re.compile(
    rf"(?P<value>[A-Za-z]{{3,20}}(?: [A-Za-z]{{2,20}}){{0,2}}|[{HAN}]{{2,4}})[.。!]?"
)
_OWN_NAME_BEFORE = re.compile(
    r"(?:(?:\bmy (?:full |first )?|\bthe |\bfull |^|[,.!] ?)name(?: is|['’]s| ?[:-])|\bcall me"
    rf"|\bname on (?:the|my) account is|{CHINESE_INTRODUCTION}) ?$",
    re.I,
)
_THIRD_PARTY = re.compile(
    r"\b(?:his|her|their|wife|husband|son|daughter|mother|father|mom|mum|dad|friend|partner|sister"
    r"|brother|recipient|behalf|gift)\b|[他她]|朋友|收[件货]人",
    re.I,
)
_SIGNATURE_BEFORE = re.compile(r"(?:\b(?:thanks|thank you)[.!]\s|\n|[.!?] [-–—] ?)$", re.I)


def find_prompted_value(turn: str, previous_turn: str) -> Value | None:
    """Return the name or the secret with which `turn` begins, if `previous_turn` asks for it."""
    prompt = previous_turn[-200:]
    prefix = _ANSWER_PREFIX.match(turn)
    start = prefix.end() if prefix else 0
    answer = _SHORT_ANSWER.fullmatch(turn, start)
    secret_labels = [label for label in find_labels(prompt) if label in SECRET_LABELS]
    if _NAME_PROMPT.search(prompt) and "maiden" not in prompt:
        if answer and is_chinese_name(answer["value"]):
            return Value.from_match(answer, "name")
        first = english_names.NAME_WORD.match(turn, start)
        if first and english_names.is_name_word(first[0]):
            end = english_names.extend_name(turn, first, is_expected=True)
            if _is_plausible_name(turn[start:end], is_whole_turn=bool(answer)):
                return Value(start, end, turn[start:end], "name")
    elif answer and secret_labels and is_secret_phrase(answer["value"]):
        is_frequent = any(map(lexicon.is_frequent_word, answer["value"].lower().split()))
        if re.search(r"\b(?:what|need|provide|give|tell|have|confirm)\b|什么|提供", prompt, re.I):
            certainty = Certainty.POSSIBLE if is_frequent else Certainty.LIKELY
            return Value.from_match(answer, secret_labels[-1], certainty)
    return None


def _is_plausible_name(name: str, *, is_whole_turn: bool) -> bool:
    words = name.lower().split()
    classes = [lexicon.classify_word(word) for word in words]
    if classes[0] is WordClass.WORD:
        is_given_name = lexicon.load_international_names()[0][words[0]] > 0
        return is_given_name and (is_whole_turn or classes[-1] is not WordClass.WORD)
    if (
        classes[0] is WordClass.UNKNOWN
        and name.split()[0].isupper()
        and lexicon.is_random_string(words[0])
    ):
        return False
    if classes[0] is WordClass.UNKNOWN and len(words) == 1:
        return is_whole_turn and not lexicon.is_misspelling(words[0])
    return True


def is_own_name(turn: str, name: Value, previous_turn: str) -> bool:
    """Return whether the customer gives `name` as their own, and not as anyone else's."""
    left, right = get_left_context(turn, name.start), get_right_context(turn, name.end)
    if re.match(r"['’]s\b|的", right) or _THIRD_PARTY.search(left[-24:]):
        return False
    if _OWN_NAME_BEFORE.search(left):
        return True
    words = name.text.lower().split()
    # "I am Canadian" has the form of an introduction, so a rare dictionary word does not count.
    is_unknown = lexicon.classify_word(words[0]) is WordClass.UNKNOWN
    if name.certainty is Certainty.POSSIBLE or (is_unknown and lexicon.get_word_count(words[0])):
        return False
    if re.search(r"\b(?:i am|i['’]?m|this is) $", left, re.I):
        return True
    if re.match(r" (?:here\b(?!\?)|speaking)", right) and not re.search(r"\bis $", left, re.I):
        return True
    is_last = not right.strip(" .!\n")
    if is_last and left and (name_cues.SIGN_OFF.search(left) or _SIGNATURE_BEFORE.search(left)):
        return True
    is_prompted = _NAME_PROMPT.search(previous_turn[-200:]) and not _THIRD_PARTY.search(
        previous_turn[-200:]
    )
    is_full_name = len(words) > 1 and not name_cues.TITLE.match(words[0] + " ")
    is_greeted = name_cues.GREETING.search(left)
    if is_greeted or re.search(r"\bit['’]?s $", left, re.I):
        return bool(is_prompted and (is_full_name or not is_greeted)) or (
            not is_greeted and len(left) < 16
        )
    return bool(is_prompted) and (is_full_name or bool(_ANSWER_PREFIX.fullmatch(left)))
