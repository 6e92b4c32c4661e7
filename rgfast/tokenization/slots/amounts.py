"""Amounts of money, and whether their wording makes them one customer's."""

import re
import unicodedata
from collections.abc import Iterator

from rgfast.tokenization.slots.values import Value, get_sentence_context

NUMBER = r"\d{1,12}+(?:[.,]\d{1,3}+){0,4}+"
_CURRENCY_CODE = "usd|eur|gbp|cny|rmb|cad|aud|inr|jpy|chf"
_AMOUNT = re.compile(
    rf"(?:[$€£¥￥₹] ?|\b(?:{_CURRENCY_CODE}|rs\.?) ?){NUMBER}(?: \. \d\d\b)?(?:k\b|元| dollars)?"
    rf"|(?<![\d.,A-Za-z]){NUMBER} ?(?:[$€£]|[万千]?(?:元|块钱?|美元|欧元|积分)"
    rf"|(?:{_CURRENCY_CODE}|dollars?|bucks|euros?|cents|yuan|rupees|(?:\w{{1,12}} )?points)\b)",
    re.I,
)
_BARE_NUMBER = re.compile(
    rf"(?<![A-Za-z\d.,:/#-]){NUMBER}(?![A-Za-z\d%:/-]| ?(?:[天日月年个件次号小分点折]|%"
    rf"|(?:business|working"
    r"|days?|hours?|weeks?|months?|years?|minutes?|items?|times|percent|[ap]\.?m|to|or|of)\b))",
    re.I,
)
_BARE_AMOUNT_CUE = re.compile(
    r"(?:\b(?:balance|refund(?:ed)?|owes?|bill|total|credit(?:ed)?|charged|amount|due|costs?|price"
    r"|fee)"
    r"(?: (?:is|was|of|now|currently|you|comes to|stands at|will be|due))*:? "
    r"|(?:余额|退款|欠费|账单|金额|价格|售价|积分)[是为还有剩共：:]{0,3} ?)$",
    re.I,
)
_AMOUNT_ROLES = re.compile(
    r"(?P<refund>\b(?:refund|reimburs|credit(?!\scard)|compensat)\w*|退[款还回给了]|已退|返还|补偿"
    r"|赔付)|(?P<balance>\b(?:balance|ow(?:e|es|ed|ing)|(?:over)?due(?! to\b)|outstanding|unpaid"
    r"|payable|arrears|wallet)\b"
    r"|余额|欠|还剩|剩余|应[还付缴]|待[还付缴]|额度)"
    r"|(?P<bill>\b(?:bill(?:ed)?|invoiced?|statement|(?:over)?charged|paid|payment|debited|deducted"
    r"|withdr[ae]wn?|deposited|transferred)\b|账单|扣[款除了费]|实付|支付了|消费了?|到账)",
    re.I,
)
_POLICY_BEFORE = re.compile(
    r"\b(?:over|above|under|below|exceeds?|exceeding|than|least|up to|minimum(?: of| is)?"
    r"|maximum(?: of| is)?|(?:fee|price|rate|limit)s? (?:of|is|are)|costs?|priced at|only|just) $"
    r"|(?:满|超过|低于|最[高多低少]|售价|价格|运费|手续费|每[月年天件个])[是为]?$",
    re.I,
)
_POLICY_AFTER = re.compile(
    r" ?(?:or (?:more|less|above)|and (?:up|above)|per|each|an? (?:year|month|day|week)|/\w"
    r"|(?<! )\+"
    r"|(?:\w+ )?fee\b|以[上下内]|起|[/每])",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:if|once|when|unless|who|customers|members|orders|all|every)\b|如果|若", re.I
)
_ACCOUNT_WORDING = re.compile(
    r"\b(?:your|my) (?:\w+ ){0,2}(?:account|card|total|order|bank|plan|premium|salary|limit|way)\b"
    r"|\byou(?:['’]ve| have| still have| currently have)?(?: spent| saved| earned| got)? $"
    r"|\b(?:comes?|came) to $|\btotal(?: is| was| of|:) $|\bback to you\b"
    r"|^ (?:back|left|remaining|to pay|(?:from|to) you)\b"
    r"|\b(?:sent|returned|issued|added|applied|waived|took|received|put) (?:\w+ ){0,2}$"
    r"|[您你我]的?(?:[账帐]户|订单|卡|本月|这个月|上个?月)|合计|共计|总共|一共",
    re.I,
)
_OWN_MONEY_QUESTION = re.compile(
    r"\bmy (?:\w+ )?(?:money|refund|bill|balance|invoice|statement|payment|deposit|credit|total)\b"
    r"|\b(?:I (?:owe|paid|spent)|(?:was|am) I (?:\w+ )?(?:billed|charged|credit|owed)"
    r"|(?:I was|I['’]ve been|I got) (?:over)?(?:billed|charged)|(?:charged|billed|owe) me)\b"
    r"|扣[了款费]|退[款回钱]|余额|账单|欠|话费",
    re.I,
)


def find_amounts(text: str) -> Iterator[Value]:
    yield from (Value.from_match(match, "amount") for match in _AMOUNT.finditer(text))
    for match in _BARE_NUMBER.finditer(text):
        left, right = get_sentence_context(text, *match.span())
        has_cents = re.fullmatch(r"[\d,]+\.\d\d", match[0])
        if _BARE_AMOUNT_CUE.search(left) or (has_cents and _AMOUNT_ROLES.search(left + right)):
            yield Value.from_match(match, "amount")


def normalize_number(text: str) -> str:
    """Return the first number of `text` in a form that is equal for `$1,200.00` and `1200`."""
    match = re.search(NUMBER, unicodedata.normalize("NFKC", text).replace(" . ", "."))
    return re.sub(r",(?=\d{3})|[.,]00?$", "", match[0]) if match else ""


def find_amount_role(text: str, start: int, end: int) -> str | None:
    """Return "refund", "balance" or "bill", whichever the sentence words the amount as."""
    left, right = get_sentence_context(text, start, end)
    roles = [match.lastgroup for match in _AMOUNT_ROLES.finditer(left)]
    following = _AMOUNT_ROLES.search(right)
    return roles[-1] if roles else following and following.lastgroup


def is_personal_amount(text: str, amount: Value, question: str = "") -> bool:
    """Return whether `amount` is worded as one customer's, and not as a price or a threshold.

    Where `text` says neither, a `question` about the customer's own money decides.
    """
    left, right = get_sentence_context(text, amount.start, amount.end)
    role = find_amount_role(text, amount.start, amount.end)
    if (role != "balance" or "，" in left) and (
        _POLICY_BEFORE.search(left) or _POLICY_AFTER.match(right)
    ):
        return bool(role and re.search(r"\byour \w+ is (?:only|just) $", left, re.I))
    if role:
        return not _CONDITION.search(left) or bool(re.search(r"\b(?:your?|I|my)\b|[您你我]", left))
    is_account = _ACCOUNT_WORDING.search(left) or _ACCOUNT_WORDING.search(right)
    is_account = is_account or _OWN_MONEY_QUESTION.search(question[-300:])
    return bool(is_account) and not _CONDITION.search(left)
