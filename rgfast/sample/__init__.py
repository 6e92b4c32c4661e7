"""The model-written help-desk sample that `rgfast demo` trains on."""

import functools
import importlib.resources
import itertools
import random
import string
import tomllib
from typing import Any

from rgfast.config import Config
from rgfast.corpus import Pair
from rgfast.index import words

CONFIG = Config(bert="google/bert_uncased_L-2_H-128_A-2", batch_size=32, epochs=20, compile=False)


def unseen_queries() -> list[str]:
    return list(_load_sample()["unseen"])


def get_demo_conversation() -> list[str]:
    """Return the customer's turns of a conversation whose name and order number are in no pair."""
    return list(_load_sample()["demo_conversation"])


def get_uncovered_query() -> str:
    """Return a query on a topic that no pair covers."""
    return _load_sample()["uncovered"]


def pairs() -> list[Pair]:
    """Return the single-turn pairs, followed by the pairs of the conversations."""
    sample, generator = _load_sample(), random.Random(0)
    conversations = (
        _generate_conversation(f"conversation {index}", generator)
        for index in range(sample["conversations"]["count"])
    )
    return [*_generate_single_turn_pairs(), *itertools.chain.from_iterable(conversations)]


def _generate_single_turn_pairs() -> list[Pair]:
    """Combine every problem with every subject, except as the unseen queries combine them.

    A reply must then take its advice from pairs on other subjects, and its subject from the query.
    """
    sample, choose = _load_sample(), random.Random(0).choice
    unseen = [set(words(query)) for query in sample["unseen"]]
    result = []
    for problem_index, problem in enumerate(sample["problems"]):
        for subject in sample["subjects"][problem["kind"]]:
            questions = [question.format(subject) for question in problem["questions"]]
            if any(set(words(question)) <= query for question in questions for query in unseen):
                continue
            for opening, question in itertools.product(sample["openings"], questions):
                answer = choose(problem["answers"]).format(subject)
                dialogue = f"{problem_index} {subject}"
                result.append(Pair(_capitalize_start(opening + question), answer, dialogue))
    return result


def _generate_conversation(dialogue: str, generator: random.Random) -> list[Pair]:
    """Return three pairs in which the agent asks for, and repeats, a name and an order number."""
    sample, choose = _load_sample(), generator.choice
    templates = sample["conversations"]
    request, first_name = choose(templates["requests"]), choose(templates["first_names"])
    alphabets = {"#": string.digits, "?": string.ascii_uppercase}
    order_format = choose(templates["order_formats"])
    values = {
        "first_name": first_name,
        "name": f"{first_name} {choose(templates['last_names'])}",
        "order": "".join(choose(alphabets.get(symbol, symbol)) for symbol in order_format),
    }
    question = choose(request["questions"]).format(choose(sample["subjects"]["device"]))
    wordings = [templates[key] for key in ("ask_name", "give_name", "ask_order", "give_order")]
    turns = [
        _capitalize_start(choose(sample["openings"]) + question),
        *(choose(options).format(**values) for options in [*wordings, request["answers"]]),
    ]
    return [
        Pair(turns[index], turns[index + 1], dialogue, history=turns[:index])
        for index in range(0, len(turns), 2)
    ]


def _capitalize_start(text: str) -> str:
    return text[0].upper() + text[1:]


@functools.cache
def _load_sample() -> dict[str, Any]:
    file = importlib.resources.files(__name__) / "help_desk.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))
