"""A number is given only for the subject that it was stated for. The samples are model-written."""

import pytest

from rgfast import Index, Pair
from rgfast.index.templates import TemplateBuilder
from rgfast.tokenization.slots import Conversation

KETTLE = Pair("How much is the kettle?", "It costs $24.99.")
CURATED_KETTLE = Pair(KETTLE.utterance, KETTLE.response, curated=True)
SHIPPING = Pair("How much is shipping to Canada?", "$12.")
PHONE = Pair("How much is the iPhone 15?", "It is $799.")
VASE = Pair("How much is it?", "It's $30.", history=["Do you have the blue vase?", "Yes we do."])
COLOUR = Pair("red please", "That will be $30.", history=["I want a kettle", "Which colour?"])
WARRANTY = Pair("How long is the warranty on the kettle?", "It is two years.")
RETURNS = Pair(
    "Bronze", "You can return it within 30 days.", history=["I want to return a shirt", "Level?"]
)
CHINESE = Pair("电水壶多少钱？", "售价99元。")


def render_response(pair, turns):
    return TemplateBuilder(Index.build([pair])).render_response(pair, Conversation(turns))


@pytest.mark.parametrize(
    ("pair", "turns"),
    [
        (KETTLE, ["kettle price?"]),
        (KETTLE, ["How much would a kettle set me back these days?"]),
        (KETTLE, ["Hi, I'm Tom. My sofa arrived. What do you charge for your kettles?"]),
        (KETTLE, ["I like the kettle", "Good choice!", "How much is it?"]),
        (SHIPPING, ["What does it cost to ship to Canada?"]),
        (VASE, ["How much is the blue vase?"]),
        (COLOUR, ["Can I buy a kettle", "Which colour?", "red please"]),
        (WARRANTY, ["kettle warranty?"]),
        (RETURNS, ["I need to return these boots", "Your level?", "bronze"]),
        (CHINESE, ["请问这个电水壶什么价"]),
    ],
)
def test_number_is_given_on_the_same_subject(pair, turns):
    assert render_response(pair, turns) == (pair.response, ())


@pytest.mark.parametrize(
    ("pair", "turns"),
    [
        (KETTLE, ["How much is the sofa?"]),
        (CURATED_KETTLE, ["How much is the heater?"]),
        (KETTLE, ["How much is it?"]),
        (KETTLE, ["How much is the kettle lid?"]),
        (KETTLE, ["How much is a filter for the kettle?"]),
        (KETTLE, ["I love my kettle. How much is the sofa?"]),
        (KETTLE, [KETTLE.utterance, KETTLE.response, "And the sofa?"]),
        (KETTLE, []),
        (SHIPPING, ["How much is shipping to Mexico?"]),
        (PHONE, ["How much is the iPhone 14?"]),
        (VASE, ["How much is the red vase?"]),
        (VASE, ["Do you have the sofa?", "Yes we do.", "How much is it?"]),
        (COLOUR, ["I want a sofa", "Which colour?", "red please"]),
        (WARRANTY, ["How long is the warranty on the sofa?"]),
        (RETURNS, ["My card was declined", "Level?", "Bronze"]),
        (CHINESE, ["沙发多少钱？"]),
        (CHINESE, ["电水壶的滤网多少钱"]),
    ],
)
def test_number_is_refused_on_another_subject(pair, turns):
    assert render_response(pair, turns) is None
