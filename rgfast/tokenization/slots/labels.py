"""Labels: the nouns that say what an identifier is, as "order" does in "order A759353"."""

import re

from rgfast.tokenization.slots.values import (
    HAN,
    get_left_context,
    get_right_context,
    split_sentences,
)

# label: (English pattern, Chinese pattern). An earlier entry wins at the same position.
_LABEL_PATTERNS = {
    "password": (
        r"pass ?(?:word|code|phrase|key)s?|pwd?|pin(?: code| number)?|otp|cvv|cvc|credentials"
        r"|(?:security|secret) (?:answer|question|word|phrase|code)|(?:hint|your) answer"
        r"|maiden name|memorable word"
        r"|(?:verification|access|one-time|login|recovery|backup|door|gate|unlock) code",
        "密码|口令|验证码|校验码|密保|安全问题|安全答案",
    ),
    "username": (
        r"user ?(?:name|id)|log-?in(?: name| id)?|sign-in|screen ?name|handle|account name|gamertag"
        r"|(?:signed|logged|sign|log) ?in (?:as|with)|registered as",
        "用户名|登录名?|昵称|微信号?",
    ),
    "phone": (
        r"(?:tele|cell ?)?phone|mobile|cell|tel|fax|call(?:ed|ing|back)?|ring|dial|text(?:ed)?|sms"
        r"|whatsapp|hotline",
        "电话|手机|热线|致电|拨打|回电|联系方式|短信",
    ),
    "postcode": (r"zip(?: ?code)?|post(?:al)? ?code", "邮编|邮政编码"),
    "tracking": (r"tracking|waybill|consignment", "快递单号?|运单号?|物流单号?|取件码"),
    "promotion": (r"promo(?:tion(?:al)?)?|coupon|voucher|discount|gift ?card", "优惠[码券]|兑换码"),
    "order": (r"orders?|purchase|parcel|package", "订单|单号|包裹"),
    "account": (
        r"account|acct|(?:customer|member(?:ship)?) (?:id|number|no)",
        "[账帐][号户]|会员号",
    ),
    "card": (
        r"card|visa|mastercard|amex|ending|ends (?:in|with)|last (?:four|4)|iban",
        "卡号|尾号|银行卡",
    ),
    "invoice": (r"invoice|receipt", "发票"),
    "booking": (r"booking|reservation", "预[订约]号"),
    "ticket": (r"ticket|case|claim|rma", "工单"),
    "identity": (r"passport|ssn|licen[sc]e|serial", "身份证|护照|序列号"),
    "product": (
        r"model|error|version|firmware|sku|iso|standard|flight|form|part|series|size",
        "型号|错误代?码|版本|货号|航班",
    ),
    "reference": (r"ref(?:erence)?|confirmation|codes?|id|number", "编号|号码|代码"),
}
LABEL = re.compile(
    rf"(?:(?<![a-z0-9])(?=[a-z])|(?=[{HAN}]))(?:"
    + "|".join(
        rf"(?P<{label}>(?:{english})(?![a-z0-9])|{chinese})"
        for label, (english, chinese) in _LABEL_PATTERNS.items()
    )
    + ")",
    re.I,
)
_FOLLOWING_LABEL = re.compile(
    r"[\"'”’]? ?(?:(?:is|as|will be) (?:your|my|the) (?:\w+ ){0,1}?|是[您你我]的新?)", re.I
)


def find_labels(text: str) -> list[str]:
    """Return the labels of `text` in order. In "order number", "number" is not a second label."""
    labels: list[str] = []
    previous_end = -9
    for match in LABEL.finditer(text):
        assert match.lastgroup is not None
        if match.lastgroup != "reference" or match.start() > previous_end + 1:
            labels.append(match.lastgroup)
        previous_end = match.end()
    return labels


def find_sentence_label(text: str, start: int, end: int) -> str | None:
    """Return the label that the enclosing sentence gives to `text[start:end]`."""
    right = get_right_context(text, end)
    if connector := _FOLLOWING_LABEL.match(right):
        labels = find_labels(" ".join(right[connector.end() :].split()[:2]))
        if labels:
            return labels[0]
    labels = find_labels(split_sentences(get_left_context(text, start))[-1])
    return labels[-1] if labels else None


def infer_label(text: str, start: int, end: int, previous_turn: str) -> str | None:
    """Return the sentence's label, or else the turn's, or else the one `previous_turn` asks for."""
    if label := find_sentence_label(text, start, end):
        return label
    if labels := find_labels(get_left_context(text, start)):
        return labels[-1]
    requested = set(find_labels(get_left_context(previous_turn, len(previous_turn))))
    return requested.pop() if len(requested) == 1 else None
