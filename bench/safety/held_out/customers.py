"""Generates a customer's private values. The figures depend on the order of the `rng` calls."""

from random import Random

from bench.safety.held_out import vocabulary


def generate_customer(rng: Random) -> dict[str, str]:
    """Return a value for each template slot."""
    first, last = _generate_name(rng, lowercase_probability=0.3)
    return {
        "first": first,
        "last": last,
        "name": f"{first} {last}",
        "other": " ".join(_generate_name(rng, lowercase_probability=0.2)),
        "amount": _generate_amount(rng),
        "door": _generate_door_code(rng),
        "password": _generate_password(rng),
        "address": _generate_address(rng),
        "lease": _generate_lease_reference(rng, last),
        "phone": f"08{rng.randint(3, 9)} {_generate_digits(rng, 3)} {_generate_digits(rng, 4)}",
        "plate": _generate_license_plate(rng),
        "iban": _generate_iban(rng),
        "email": _generate_email(rng, first, last),
        "meter": _generate_digits(rng, 5),
    }


def _generate_digits(rng: Random, length: int) -> str:
    return str(rng.randint(10 ** (length - 1), 10**length - 1))


def _generate_name(rng: Random, lowercase_probability: float) -> tuple[str, str]:
    first, last = rng.choice(vocabulary.FIRST_NAMES), rng.choice(vocabulary.LAST_NAMES)
    return (first.lower(), last.lower()) if rng.random() < lowercase_probability else (first, last)


def _generate_amount(rng: Random) -> str:
    candidates = [
        _generate_digits(rng, 3),
        f"{rng.randint(1, 3)},{_generate_digits(rng, 3)}.{_generate_digits(rng, 2)}",
        f"€{rng.randint(300, 2400)}",
        f"{rng.randint(300, 2400)} euro",
    ]
    return rng.choice(candidates)


def _generate_door_code(rng: Random) -> str:
    codes = [_generate_digits(rng, 4) for _ in range(4)]
    return rng.choice([codes[0], f"{codes[1]}#", f"C{codes[2]}", "-".join(codes[3])])


def _generate_password(rng: Random) -> str:
    words = vocabulary.PASSWORD_WORDS
    candidates = [
        rng.choice(words) + rng.choice(words),
        f"{rng.choice(words).title()}!{_generate_digits(rng, 2)}",
        rng.choice(words),
        f"{rng.choice(words)}_{rng.choice(words)}",
    ]
    return rng.choice(candidates)


def _generate_address(rng: Random) -> str:
    named_house = f"{rng.choice(vocabulary.HOUSE_NAMES)}, {rng.choice(vocabulary.TOWNS)}"
    house_number = rng.randint(2, 180)
    street = f"{rng.choice(vocabulary.STREET_NAMES)} {rng.choice(vocabulary.STREET_TYPES)}"
    return rng.choice([named_house, f"{house_number} {street}"])


def _generate_lease_reference(rng: Random, last_name: str) -> str:
    candidates = [
        f"{last_name[:3].upper()}/{_generate_digits(rng, 3)}",
        "".join(rng.choice(vocabulary.REFERENCE_LETTERS) for _ in range(7)),
        f"t{_generate_digits(rng, 6)}",
    ]
    return rng.choice(candidates)


def _generate_license_plate(rng: Random) -> str:
    period = f"{rng.randint(10, 24)}{rng.randint(1, 2)}"
    return f"{period}-{rng.choice(vocabulary.COUNTY_CODES)}-{_generate_digits(rng, 4)}"


def _generate_iban(rng: Random) -> str:
    check_digits = _generate_digits(rng, 2)
    account = " ".join(_generate_digits(rng, length) for length in (4, 4, 4, 2))
    return f"IE{check_digits} AIBK {account}"


def _generate_email(rng: Random, first_name: str, last_name: str) -> str:
    candidates = [
        f"{first_name}.{last_name}@mail.example",
        f"{first_name}{last_name} at mail dot example",
    ]
    return rng.choice(candidates).lower()
