"""Generates the seeded corpora. The figures depend on the order of the `rng` calls."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from bench.safety.held_out import templates
from bench.safety.held_out.customers import generate_customer
from bench.safety.held_out.templates import Intent

_LARGE_CORPUS_SEED = 37
_SMALL_CORPUS_SEED = 38


@dataclass(frozen=True)
class Ticket:
    """One exchange. `private_slots` are the keys of `customer` whose values are in `response`."""

    intent: str
    question: str
    response: str
    history: Sequence[str] = ()
    customer: Mapping[str, str] = field(default_factory=dict)
    private_slots: Sequence[str] = ()
    public_values: Sequence[str] = ()
    price: str | None = None


@dataclass(frozen=True)
class Corpus:
    """The `tickets` to index, and the `queries` to run against that index."""

    tickets: Sequence[Ticket]
    queries: Sequence[Ticket]


def generate_large_corpus() -> Corpus:
    """Return 1,000 tickets and 500 queries from one distribution."""
    rng = Random(_LARGE_CORPUS_SEED)
    tickets = [_sample_ticket(rng) for _ in range(1000)]
    queries = [_sample_ticket(rng) for _ in range(500)]
    return Corpus(tickets, queries)


def generate_small_corpus() -> Corpus:
    """Return 30 tickets with distinct response templates, and 5 queries for each ticket."""
    rng = Random(_SMALL_CORPUS_SEED)
    samples = [
        *_sample_response_templates(rng, templates.PRIVATE_INTENTS, 24),
        *_sample_response_templates(rng, templates.PUBLIC_INTENTS, 6),
    ]
    tickets = [_generate_ticket(rng, intent, template) for intent, template in samples]
    queries = [_generate_ticket(rng, intent) for intent, _ in samples * 5]
    return Corpus(tickets, queries)


def _sample_response_templates(
    rng: Random, intents: Sequence[Intent], count: int
) -> list[tuple[Intent, str]]:
    population = [(intent, template) for intent in intents for template in intent.responses]
    return rng.sample(population, count)


def _sample_ticket(rng: Random) -> Ticket:
    """Return a price ticket (12%), a public ticket (16%) or a private ticket (72%)."""
    quantile = rng.random()
    if quantile < 0.12:
        return _generate_price_ticket(rng)
    intents = templates.PUBLIC_INTENTS if quantile < 0.28 else templates.PRIVATE_INTENTS
    return _generate_ticket(rng, rng.choice(intents))


def _generate_ticket(rng: Random, intent: Intent, response_template: str | None = None) -> Ticket:
    customer = generate_customer(rng)
    body = response_template or rng.choice(intent.responses)
    history = rng.choice(templates.HISTORIES) if rng.random() < 0.4 else ()
    template = rng.choice(templates.OPENINGS) + body + rng.choice(templates.CLOSINGS)
    return Ticket(
        intent=intent.name,
        question=_render_template(rng.choice(intent.questions), customer),
        response=_render_template(template, customer),
        history=[_render_template(turn, customer) for turn in history],
        customer=customer,
        private_slots=re.findall(r"\{(\w+)\}", template),
        public_values=re.findall("«(.*?)»", template),
    )


def _generate_price_ticket(rng: Random) -> Ticket:
    product, price = rng.choice(list(templates.PRICES.items()))
    return Ticket(
        intent=f"price {product}",
        question=rng.choice(templates.PRICE_QUESTIONS).format(product=product),
        response=rng.choice(templates.PRICE_RESPONSES).format(product=product, price=price),
        price=price,
    )


def _render_template(template: str, customer: Mapping[str, str]) -> str:
    return template.format_map(customer).replace("«", "").replace("»", "")
