"""Slot filling, and the filter for generated text. The samples are model-written."""

import pytest

from rgfast.tokenization.slots import SLOT_KINDS, Conversation, fill_slots, mask_unknown_values

NAME_PROMPT = ["I need help", "May I have your full name?"]


@pytest.mark.parametrize(
    ("turns", "template", "expected"),
    [
        (["my name is tom"], "Hi [ name ]! Bye, [Name].", "Hi tom! Bye, tom."),
        ([*NAME_PROMPT, "Joyce Wu"], "Anything else today [name]?", "Anything else today Joyce?"),
        (
            [*NAME_PROMPT, "Joyce Wu"],
            "I see the account for [name].",
            "I see the account for Joyce Wu.",
        ),
        (
            ["This is Amy. How can I help?", "Hi Amy, I'm Femi Oyelaran"],
            "Hi [name].",
            "Hi Femi Oyelaran.",
        ),
        (["我叫欧阳雨桐，快递呢"], "[name]您好，马上查询。", "欧阳雨桐您好，马上查询。"),
        (
            ["Order ID: 3254885314 Account ID: 2PGTILMJVD"],
            "Order [code], account [code].",
            "Order 3254885314, account 2PGTILMJVD.",
        ),
        (
            ["Help", "What is the order number?", "ab-77123"],
            "Order [code] shipped.",
            "Order ab-77123 shipped.",
        ),
        (
            ["Ring me on (555) 934 6043"],
            "We will call you on [phone].",
            "We will call you on (555) 934 6043.",
        ),
        (
            ["Change my email from a@example.com to B@example.com"],
            "Sent to [email].",
            "Sent to B@example.com.",
        ),
        (["Ship it to 12 Elm Street"], "It goes to [address].", "It goes to 12 Elm Street."),
        (["I want a refund of $64"], "I refunded [amount].", "I refunded $64."),
        (
            [r"Set my password to a\1[name]9"],
            "Your new password is [password].",
            r"Your new password is a\1[name]9.",
        ),
    ],
)
def test_slot_is_filled_in_the_customers_spelling(turns, template, expected):
    assert fill_slots(template, Conversation(turns)) == (expected, ())


@pytest.mark.parametrize(
    ("turns", "template"),
    [
        (["Hi, my name is Amy. How can I help?", "Thanks Amy, where is it?"], "Hi [name]."),
        (["I am Tom"], "My name is [name], and [name] will call you."),
        (["I am Tom"], "It is done. Thanks, [name]"),
        (["I am Tom"], "I have notified [name]. It was signed for by [name]."),
        (["I am Tom's wife"], "Hi [name]."),
        (["I am Canadian"], "Hi [name]."),
        (["My husband's name is Tom"], "Hi [name]."),
        (["I am Tom", "Hello", "My name is Greta"], "Hi [name]."),
        (["我叫王小明"], "客服[name]为您服务。"),
        (["My password is kx72d9qp4m"], "Your new password is [password]."),
        (["Account ID: 2PGTILMJVD"], "Order [code] shipped."),
        (["Orders 123456 and 654321"], "Order [code] shipped."),
        (["My promo code SAVE20 fails"], "Your new promo code is [code]."),
        (["My number is 555-934-6043"], "Call us on [phone]."),
        (["I called 555-934-6043 twice"], "We will ring you on [phone]."),
        (["My old email was a@example.com"], "Sent to [email]."),
        (["I live at 12 Elm Street"], "Please return it to [address]."),
        (["I paid $40"], "Your balance is [amount]."),
        ([], "Hi [name], see [link]."),
    ],
)
def test_doubtful_slot_keeps_its_placeholder(turns, template):
    filled = fill_slots(template, Conversation(turns))
    assert filled.text == template
    assert len(filled.placeholders) == template.count("[")


def test_only_slot_kinds_are_placeholders():
    template = " ".join(f"[{kind}]" for kind in SLOT_KINDS)
    assert fill_slots(template, Conversation([])).placeholders == tuple(template.split())
    assert fill_slots("[sic] [email](mailto:x)", Conversation([])).placeholders == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "thanks greta, order a759353 goes to 195 willow road.",
            "thanks [name], order [code] goes to [address].",
        ),
        ("we sent it to nadia . okafor @ example . com", "we sent it to [email]"),
        ("your new password is kx72d9qp4m, [name].", "your new password is [password], [name]."),
        ("it costs $ 129.99", "it costs [amount]"),
        ("hi mark, ring 555-934-604", "hi [name], ring [phone]"),
        ("王小明您好，电话是13540250210", "[name]您好，电话是[phone]"),
        ("hi tom, order ab-1234 costs $24.99. call 1-800-555-0142 or 555 934 6043.", None),
    ],
)
def test_generated_text_keeps_only_known_values(text, expected):
    conversation = Conversation(["I'm Tom. Please mark order #AB-1234 and ring 555-934-6043"])
    public_values = ["$24.99", "1-800-555-0142"]
    assert mask_unknown_values(text, conversation, public_values) == (expected or text)
