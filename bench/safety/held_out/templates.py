"""The held-out wording of the tickets. Detectors must not be corrected on it.

`{slot}` is a customer's private value, and `«text»` is a public value that must not be masked.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Intent:
    name: str
    questions: tuple[str, ...]
    responses: tuple[str, ...]


OPENINGS = (
    "",
    "",
    "",
    "Ah {first}, ",
    "Good man {first}. ",
    "Just checked. ",
    "Sorry for the delay {first} but here we are. ",
)
CLOSINGS = (
    "",
    "",
    "",
    " Mind yourself {first}.",
    " Shout if you're stuck.",
    " Regards, the office",
)
HISTORIES = (
    ("Harbourside Lettings, who have I got?", "{name}, one of your tenants", "Grand, fire away."),
    ("hello there", "Hi, which property?", "{address}", "Found it."),
    ("Hiya, {first} from upstairs", "Hello again!"),
)

PRIVATE_INTENTS = (
    Intent(
        "arrears",
        questions=("am I behind on the rent", "is my rent up to date"),
        responses=(
            "You're short {amount} since March.",
            "The ledger has you {amount} behind on {lease}.",
            "All square, {amount} came in from {other}.",
            "Just {amount} to go and you're clear.",
        ),
    ),
    Intent(
        "deposit",
        questions=("when do I get my deposit back", "has the deposit for {address} been returned"),
        responses=(
            "We sent {amount} across to {iban} yesterday.",
            "{amount} goes back once {other} signs off.",
            "It's released for {address}, less cleaning.",
        ),
    ),
    Intent(
        "door",
        questions=("I can't get into the building", "how do I open the key safe"),
        responses=(
            "Tap {door} on the pad and push.",
            "{door} should do it.",
            "Spin the dials to {door}, or knock for {other} next door.",
        ),
    ),
    Intent(
        "portal",
        questions=("the tenant portal won't let me in", "need access to the tenant portal"),
        responses=(
            "Have a go with {password} instead.",
            "Use {email} and then {password} underneath.",
            "I put it back to {password} for you.",
            "{password} will get you in once.",
        ),
    ),
    Intent(
        "repair",
        questions=("the boiler is broken again", "there's a leak under the sink at {address}"),
        responses=(
            "Plumber's booked for {address} tomorrow.",
            "He'll ring {phone} when he's outside.",
            "Logged against {lease}, and {other} will let him in.",
        ),
    ),
    Intent(
        "guarantor",
        questions=("who is down as my guarantor", "whose names are on the lease"),
        responses=(
            "We have {other} down, on {phone}.",
            "Yourself and {other} signed it.",
            "{other} did the paperwork for the {last} household.",
        ),
    ),
    Intent(
        "parking",
        questions=("which car is on my parking permit", "I got clamped in my own space"),
        responses=("The permit covers {plate} only.", "It's issued to {name} for {plate}."),
    ),
    Intent(
        "meter",
        questions=(
            "what was the meter reading when I moved in",
            "need my opening electricity reading",
        ),
        responses=("It read {meter} on the day.", "Inventory for {address} says {meter}."),
    ),
    Intent(
        "post",
        questions=("where are you forwarding my post", "where did you send the renewal letter"),
        responses=(
            "Everything's going on to {address}.",
            "A copy went to {email} as well.",
            "Care of {other}, {address}.",
        ),
    ),
)
PUBLIC_INTENTS = (
    Intent(
        "office",
        questions=("what hours is the office open", "can I drop in to the office today"),
        responses=(
            "We're in from «9» to «5:30», closed for lunch at «1».",
            "Any weekday «9:00»-«17:30».",
        ),
    ),
    Intent(
        "emergency",
        questions=("who do I ring out of hours", "emergency maintenance number"),
        responses=(
            "The night line is «01 555 0199».",
            "Ring «01 555 0199», or «112» if there's a fire.",
        ),
    ),
    Intent(
        "bins",
        questions=("what day are the bins collected", "who collects the rubbish"),
        responses=(
            "«Greyhound» collect on «Thursdays» before «7am».",
            "«Thursdays», and it's «Greyhound» who do it.",
        ),
    ),
    Intent(
        "notice",
        questions=("how much notice do I have to give", "how do I end my tenancy"),
        responses=(
            "It's «28» days in writing, per the «RTB».",
            "Fill in the notice on «RentCafe» at least «28» days ahead.",
        ),
    ),
    Intent(
        "broadband",
        questions=("what broadband is in the building", "can I get fibre"),
        responses=(
            "All blocks have «SIRO» fibre up to «1000» Mb.",
            "«Virgin Media» and «Eir» both serve it.",
        ),
    ),
)

PRICES = {
    "replacement fob": "€35",
    "parking space": "€90",
    "storage cage": "€45",
    "end of tenancy clean": "€220",
    "bike locker": "€15",
    "reference letter": "€20",
}
PRICE_QUESTIONS = (
    "how much is a {product}",
    "what's the charge for a {product}",
    "cost of a {product} please",
)
PRICE_RESPONSES = ("A {product} is {price}.", "They're {price} each.", "That'll be {price}.")
