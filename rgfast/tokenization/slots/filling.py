"""Fills a template's slots from a conversation, only where the value is unambiguous."""

import re
from typing import NamedTuple

from rgfast.tokenization.slots import lexicon, name_cues
from rgfast.tokenization.slots.amounts import find_amount_role
from rgfast.tokenization.slots.conversation import Conversation, Mention
from rgfast.tokenization.slots.labels import find_sentence_label, infer_label
from rgfast.tokenization.slots.lexicon import WordClass
from rgfast.tokenization.slots.values import (
    PLACEHOLDER,
    Certainty,
    get_left_context,
    get_right_context,
    get_sentence_context,
    normalize_value,
)


class FilledText(NamedTuple):
    """`placeholders` lists the slots left in `text`, in order, each written as `[kind]`."""

    text: str
    placeholders: tuple[str, ...]


_NEW = re.compile(
    r"\b(?:new|replacement|temporary|correct|instead|should be|now)\b[^,;]{0,30}$"
    r"|\b(?:chang|updat|switch|mov|(?:re)?set)\w{0,3}\b.{0,70}\bto:? $|新|改[为成到]|换[为成]",
    re.I,
)
_OLD = re.compile(
    r"\b(?:old|previous|former|wrong|not|was|from|instead of|no longer \w+)\b(?:(?!\bto\b"
    r"|\bnew\b)[^,;]){0,24}$|旧|原来|之前|不是",
    re.I,
)
_OLD_AFTER = re.compile(
    r" (?:is|was) (?:wrong|incorrect|old|not|no longer|my old)"
    r"|,? (?:which )?(?:no longer|doesn['’]t|isn['’]t)",
    re.I,
)
_OTHER_OWNER = re.compile(
    r"\b(?:our|his|her|their|(?:call|ring|e-?mail|contact|reach|text|visit|write to|with|to) (?:us"
    r"|them|him)|wife|husband|friend|neighbou?r|driver|courier|manager|support|team|store"
    r"|warehouse|hotline|from|someone|stranger)\b|(?:^|\bplease "
    r"|\b(?:can|may|should|just) )(?:call|ring|dial|e-?mail|contact|write|send|mail|post|return"
    r"|visit|drop)\b(?! (?:me|you|it to me))|客服|我们的|快递员|师傅|请(?:拨打|致电|联系|寄|发)"
    r"|门店|热线",
    re.I,
)
_OWN_WORDING = re.compile(r"^(?:\w+, )?(?:we|i)(?: will|['’]ll| can| shall) ", re.I)
_NAME_AS_ACCOUNT_HOLDER = re.compile(
    r"\b(?:your (?:full )?name(?: is| as|:)|account (?:for|of|under)"
    r"|(?:is|it) under(?: the name)?) $",
    re.I,
)
# After one of these words, a name is an object or a predicate, and not a form of address.
_GOVERNING_WORD = re.compile(
    r"(?:\b(?:to|by|for|from|(?<!you )with|of|as|at|about|under|and|or|not|is|am|are|was|be|name"
    r"|ask|call|contact|tell|told|meet|met|see|e-?mail|text|sent|paid|let|cc|i['’]?m|\w+['’]s"
    r"|\w{2,}ed|\w{3,}ing"
    r"|mrs?\.?|ms\.?|dr\.?)|:) $|[\u3400-\u9fff](?<![您你]好|敬的|爱的|谢谢|好的|抱歉)[：:]?$",
    re.I,
)
_ADDRESSED_AFTER = re.compile(
    r" ?(?:[,.!?:，。！：]|[-–—] |$|[您你]好)| (?:I|we|you|your|thanks?|let|how|what|can"
    r"|is there)\b",
    re.I,
)
_SIGNATURE = re.compile(r"[.!?]\s{1,3}(?:(?:many )?thanks|thank you)?[,!]?\s{0,3}$", re.I)
_THIRD_PARTY_NAME = re.compile(
    r"\b(?:colleague|manager|supervisor|agent|driver|courier|technician|engineer|specialist"
    r"|neighbou?r)\b[^.!?]{0,12}$",
    re.I,
)


def fill_slots(template: str, conversation: Conversation) -> FilledText:
    """Replace each placeholder of `template` for which `conversation` has the right value."""
    if "[" not in template:
        return FilledText(template, ())
    placeholders: list[str] = []
    chosen_values: dict[tuple[str, str | None, bool], str | None] = {}

    def fill_slot(slot: re.Match[str]) -> str:
        kind = slot[1].lower()
        if kind == "name":
            value = _choose_name(template, slot, conversation)
        elif requirement := _describe_slot(template, slot, kind):
            # A second slot with the same description stands for another value, as in a list.
            is_repeated = requirement in chosen_values
            value = None if is_repeated else _choose_value(conversation, *requirement)
            chosen_values[requirement] = value
        else:
            value = None
        if value is None:
            placeholders.append(f"[{kind}]")
        return value or placeholders[-1]

    return FilledText(PLACEHOLDER.sub(fill_slot, template), tuple(placeholders))


def _choose_name(template: str, slot: re.Match[str], conversation: Conversation) -> str | None:
    """Return the customer's name if `slot` addresses them, and not if it names anyone else."""
    left, right = get_left_context(template, slot.start()), get_right_context(template, slot.end())
    if _NAME_AS_ACCOUNT_HOLDER.search(left):
        return conversation.customer_name
    is_last = not right.strip()
    if name_cues.SIGN_OFF.search(left) or (is_last and _SIGNATURE.search(left)):
        return None
    is_greeted = name_cues.GREETING.search(left) or name_cues.INTERJECTION.search(left)
    is_addressed = _ADDRESSED_AFTER.match(right) and not _GOVERNING_WORD.search(left)
    if name_cues.PERSON_PREDICATE.match(right) or _THIRD_PARTY_NAME.search(left):
        return None
    if not (is_greeted or is_addressed) or re.match(
        r"['’]s|为您| (?:is|was|will|has|\w{3,}ed)\b(?! there)", right
    ):
        return None
    if (name := conversation.customer_name) is None:
        return None
    first = name.split()[0]
    word_class = lexicon.classify_word(first.lower())
    return first if word_class in (WordClass.GIVEN_NAME, WordClass.AMBIGUOUS_NAME) else name


def _describe_slot(
    template: str, slot: re.Match[str], kind: str
) -> tuple[str, str | None, bool] | None:
    """Return (kind, label, is_new), or None if the slot is not for a value of the customer's."""
    left, _ = get_sentence_context(template, *slot.span())
    left = PLACEHOLDER.sub("", left)
    is_new = bool(_NEW.search(left))
    if kind == "amount":
        role = find_amount_role(template, *slot.span())
        return (kind, role, is_new) if role in ("refund", "bill") else None
    if kind == "code":
        label = find_sentence_label(template, *slot.span())
        return None if label in (None, "reference") else (kind, label, is_new)
    if kind == "link" or (kind == "password" and not is_new) or _OLD.search(left):
        return None
    clause = _OWN_WORDING.sub("we_", re.split(r"[;，]", left)[-1].strip())
    return None if _OTHER_OWNER.search(clause) else (kind, None, is_new)


def _choose_value(
    conversation: Conversation, kind: str, label: str | None, is_new: bool
) -> str | None:
    candidates = [
        mention
        for mention in conversation.mentions
        if mention.value.kind == kind
        and mention.value.certainty > Certainty.POSSIBLE
        and (mention.is_from_customer or kind == "code")
        and _get_label(mention) == label
    ]
    outdated = {normalize_value(m.value.text) for m in candidates if _is_outdated(m)}
    candidates = [m for m in candidates if normalize_value(m.value.text) not in outdated]
    updates = [mention for mention in candidates if _is_update(mention)]
    values = {
        normalize_value(m.value.text): m.value.text
        for m in (updates if is_new else updates or candidates)
    }
    return values.popitem()[1] if len(values) == 1 else None


def _get_label(mention: Mention) -> str | None:
    value = mention.value
    if value.kind == "amount":
        return find_amount_role(mention.turn, value.start, value.end)
    if value.kind == "code":
        return infer_label(mention.turn, value.start, value.end, mention.previous_turn)
    return None


def _is_outdated(mention: Mention) -> bool:
    """Return whether the value is given as an old or wrong one, or as someone else's."""
    left, right = get_sentence_context(mention.turn, mention.value.start, mention.value.end)
    if mention.value.kind in ("amount", "code"):
        return bool(re.search(r"\b(?:not|old|previous|wrong)\b[^,;]{0,12}$", left, re.I))
    is_foreign = re.search(
        r"\b(?:your|his|her|their|\w+['’]s (?:address|e-?mail|phone|number)"
        r"|i (?:called|rang|e-?mailed|wrote))\b",
        left,
        re.I,
    )
    return bool(_OLD.search(left) or _OLD_AFTER.match(right) or is_foreign)


def _is_update(mention: Mention) -> bool:
    left, _ = get_sentence_context(mention.turn, mention.value.start, mention.value.end)
    is_prompted = re.search(
        r"\b(?:new|correct|change it to)\b|新", mention.previous_turn[-80:], re.I
    )
    is_contact = mention.value.kind not in ("code", "password", "amount")
    return bool(_NEW.search(left) or (is_prompted and is_contact))
