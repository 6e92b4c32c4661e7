"""Which values a template withholds. The samples are model-written."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rgfast
from rgfast import Index, Pair
from rgfast.index import templates
from rgfast.index.templates import TemplateBuilder
from rgfast.tokenization.slots import Conversation


def build_texts(pairs):
    builder = TemplateBuilder(Index.build(pairs))
    return [builder.build_template(pair).text for pair in pairs]


def test_support_file_withholds_each_private_value():
    pairs = rgfast.read_pairs(Path(__file__).with_name("support.csv"))
    assert build_texts(pairs) == [
        "Hi [name], order [code] goes to [address] tomorrow.",
        "We will ring [phone] within the hour.",
        "We sent it to [email].",
        "Your new password is [password].",
        *(pair.response for pair in pairs[4:]),
    ]
    builder = TemplateBuilder(Index.build(pairs))
    assert builder.build_template(pairs[4]) == ("It costs $24.99.", ("$24.99",), 0)
    assert builder.render_response(
        pairs[0], Conversation(["Hi, I am Tom. Where is my parcel?"])
    ) == (
        "Hi Tom, order [code] goes to [address] tomorrow.",
        ("[code]", "[address]"),
    )
    assert [n for n, pair in enumerate(pairs) if builder.states_price(pair)] == [4, 5]
    count = builder.count_withheld_values()
    assert (count, count.is_estimate) == (6, False)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("I have passed this to Chidi in billing.", "I have passed this to [name] in billing."),
        ("No worries Yevgenia, that's sorted.", "No worries [name], that's sorted."),
        ("thanks crystal, one moment", "thanks [name], one moment"),
        ("Hi Hope, it shipped. Will you be home?", "Hi [name], it shipped. Will you be home?"),
        ("Good news, Will! Oliver approved it.", "Good news, [name]! [name] approved it."),
        ("Thank you Mr. Banter.", "Thank you [name]."),
        ("It is at Greta's house.", "It is at [name]'s house."),
        (
            "This is Tariq from support. Best,\nSiobhan",
            "This is [name] from support. Best,\n[name]",
        ),
        ("Your booking reference is QXZPLM.", "Your booking reference is [code]."),
        ("Card 4111 1111 1111 1111 was declined.", "Card [code] was declined."),
        (
            "The card ending 4242 was charged $18.40.",
            "The card ending [code] was charged [amount].",
        ),
        ("Your date of birth is 14/03/1988.", "Your date of birth is [code]."),
        ("I reset your password to sunflower.", "I reset your password to [password]."),
        ("Temporary password: Correct Horse Battery Staple", "Temporary password: [password]"),
        (
            "The answer to your security question is Fluffy.",
            "The answer to your security question is [password].",
        ),
        (
            "Your login is greta_l and your PIN is 4821.",
            "Your login is [username] and your PIN is [password].",
        ),
        ("Try wqkzicsuhy and then pick your own.", "Try [code] and then pick your own."),
        ("Your bill this month is 84.20 EUR.", "Your bill this month is [amount]."),
        ("$14 is due tomorrow.", "[amount] is due tomorrow."),
        ("We have you at 12B, St. Mary's Close, Oxford OX1 2JD.", "We have you at [address]."),
        ("Reach me at +49 30 901820 or (020) 7946 0958.", "Reach me at [phone] or [phone]."),
        ("See https://example.com/t/1Z999AA10123456784.", "See [link]."),
        ("李娜女士，您的身份证号是110101199003077777。", "[name]，您的身份证号是[code]。"),
        ("已为您转接欧阳雨桐，请稍等。", "已为您转接[name]，请稍等。"),
        ("明天送到广东省深圳市南山区科技园南路15号A栋1203。", "明天送到[address]。"),
        ("您的余额为128.5元，套餐每月99元。", "您的余额为[amount]，套餐每月99元。"),
        ("您的密保答案是蓝色。", "您的密保答案是[password]。"),
    ],
)
def test_private_values_become_placeholders(response, expected):
    assert build_texts([Pair("Hello", response)]) == [expected]


@pytest.mark.parametrize(
    "response",
    [
        "Your password must be at least 8 characters long.",
        "Your password is case sensitive. Reset your password to continue.",
        'Click "Settings" to change your password.',
        "We charge $4.99 for shipping. Refunds under $20 are instant.",
        "It takes a 20 minute drive. We have 3 easy ways to pay.",
        "Open 9am-5pm Mon-Fri, 24/7 online. The sale ends 2024-12-31.",
        "The iPhone 15 Pro has 256GB and the Galaxy S24 has 5000mAh.",
        "Error E404 means the RTX4090 needs firmware 2.1.3.",
        "Try Chrome or Firefox, and pay with Visa, Klarna or Apple Pay.",
        "We carry Calvin Klein, Levi's and Tommy Hilfiger.",
        "We have stores in Charlotte, Florence and Victoria.",
        "Gold members can see www.example.com/help on Monday.",
        "Please bill me later and mark it as paid. Thank you for your patience.",
        "Cambiamos esta mochila de Burgos con el recibo.",
        "Öffnen Sie das Menü.",
        "Claro, mañana sale tu pedido.",
        "네, 울산 매장에 우산 재고가 있습니다.",
        "好的，马上为您处理。黄金会员周一至周五顺丰包邮，谢谢！",
    ],
)
def test_public_text_is_unchanged(response):
    assert build_texts([Pair("Hello", response)]) == [response]


def test_curated_pair_is_never_masked():
    pair = Pair("Who do I ask?", "Call Greta Lindqvist on 555-934-6043.", curated=True)
    template = TemplateBuilder(Index.build([pair])).build_template(pair)
    assert template == (pair.response, ("Greta Lindqvist", "555-934-6043"), 0)


@pytest.mark.parametrize(
    ("history", "utterance", "response", "expected"),
    [
        (
            ["My name is Banter", "Hi!"],
            "Is it late?",
            "It is late Banter sorry",
            "It is late [name] sorry",
        ),
        (
            ["Help", "What is your security answer?"],
            "marmalade",
            "Yes marmalade matches.",
            "Yes [password] matches.",
        ),
        ([], "I was charged $94", "The $94 covers both.", "The [amount] covers both."),
        (
            [],
            "I live at 195 Larkspur Road",
            "The van is on Larkspur Road.",
            "The van is on [address].",
        ),
    ],
)
def test_value_repeated_from_the_customer_needs_no_cue(history, utterance, response, expected):
    assert build_texts([Pair(utterance, response, history=history)]) == [expected]


@pytest.mark.parametrize(("dialogue_count", "is_public"), [(4, False), (5, True)])
def test_contact_detail_is_public_from_five_dialogues(dialogue_count, is_public):
    pairs = [
        Pair("What is your number?", "It is 555-934-6043.", n // 2)
        for n in range(2 * dialogue_count)
    ]
    assert ("555" in build_texts(pairs)[0]) == is_public


def test_company_number_is_public_across_different_questions():
    questions = ["Phone?", "Any hotline?", "How to reach sales", "I need a human", "Who answers?"]
    assert set(build_texts([Pair(q, "Call us on 555-934-6043.") for q in questions])) == {
        "Call us on 555-934-6043."
    }


def test_contact_detail_in_a_minority_of_answers_is_private():
    numbers = [6043] * 5 + list(range(7001, 7007))
    pairs = [
        Pair("Call me back", f"We will ring 555-934-{number}.", n)
        for n, number in enumerate(numbers)
    ]
    assert set(build_texts(pairs)) == {"We will ring [phone]."}


def test_repeat_customer_and_duplicate_rows_stay_private():
    repeated = [Pair("Send it to ana@example.com", "Sent to ana@example.com.", n) for n in range(8)]
    assert set(build_texts(repeated)) == {"Sent to [email]."}
    assert set(build_texts([Pair("Resend it", "Sent to ana@example.com.")] * 8)) == {
        "Sent to [email]."
    }


def test_frequent_name_and_password_stay_private():
    pairs = [Pair("Locked out", "Hi Greta, your password is kx72d9qp4m.", n) for n in range(20)]
    assert set(build_texts(pairs)) == {"Hi [name], your password is [password]."}


def test_amount_is_private_where_answers_disagree():
    pairs = [Pair("What will the repair be?", f"It is ${amount}.") for amount in (40, 55)]
    pairs += [
        Pair("How much is the kettle?", "It is $25."),
        Pair("How much is the kettle lid?", "It is $5."),
    ]
    assert build_texts(pairs) == ["It is [amount].", "It is [amount].", "It is $25.", "It is $5."]


def test_brand_is_public_where_customers_use_it_as_one():
    pair = Pair("Which runs small?", "Calvin Klein runs small.")
    assert build_texts([pair]) == ["[name] runs small."]
    assert build_texts([pair, Pair("I want the Calvin Klein one", "Sure.")])[0] == pair.response


def test_unlisted_word_is_a_name_where_customers_give_it_as_theirs():
    pair = Pair("Who has my case?", "That would be Zorbax today.")
    pairs = [pair, Pair("Who is in?", "Ask Zorbax."), Pair("Who called?", "It was Zorbax today.")]
    assert build_texts(pairs)[0] == pair.response
    pairs.append(Pair("My name is Zorbax", "Hello."))
    assert build_texts(pairs)[0] == "That would be [name] today."


def test_index_without_its_tokenizer_withholds_values(tmp_path):
    pair = Pair("Call me", "We will ring 555-934-6043.")
    Index.build([pair], tokenizer=str.split, output=tmp_path / "index")
    builder = TemplateBuilder(Index.load(tmp_path / "index"))
    assert builder.build_template(pair).text == "We will ring [phone]."


def test_count_is_estimated_for_a_large_index(monkeypatch):
    monkeypatch.setattr(templates, "_MAX_COUNTED_PAIRS", 10)
    index = Index.build([Pair(f"question {n}", "Hi Greta, ask Mateo.") for n in range(60)])
    index.remove(range(10))
    count = TemplateBuilder(index).count_withheld_values()
    assert (count, count.is_estimate) == (100, True)


def test_builder_is_thread_safe_and_picklable():
    pairs = [Pair(f"Order {n}", f"Hi Greta, ring 555-934-{6000 + n}.") for n in range(100)]
    builder = pickle.loads(pickle.dumps(TemplateBuilder(Index.build(pairs))))
    with ThreadPoolExecutor(4) as pool:
        assert {t.text for t in pool.map(builder.build_template, pairs * 2)} == {
            "Hi [name], ring [phone]."
        }


@pytest.mark.parametrize(
    "unit", ["a", "1", "a.", "1-", "a . ", "password is ", "http://", "路", "\ud800", " "]
)
def test_time_is_linear_in_text_length(unit):
    builder = TemplateBuilder(Index.build(["hello"]))

    def measure_seconds(length):
        text = unit * (length // len(unit)) + " 1@ $5"
        start = time.process_time()
        builder.render_response(Pair(text, text), Conversation([text + "?"]))
        return time.process_time() - start

    measure_seconds(20)  # loads the tables
    assert measure_seconds(8_000) < 24 * measure_seconds(1_000) + 0.05


def test_import_loads_no_table():
    modules = "{'torch', 'faker', 'phonenumbers', 'rjieba', 'spellchecker', 'zxcvbn'}"
    script = f"import sys, rgfast.index.templates; print(sorted({modules} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
