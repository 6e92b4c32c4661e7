"""The filter for generated text, which may contain values that the weights memorized."""

from collections.abc import Iterable

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.amounts import normalize_number
from rgfast.tokenization.slots.conversation import Conversation
from rgfast.tokenization.slots.detection import find_values
from rgfast.tokenization.slots.values import (
    Certainty,
    Value,
    normalize_value,
    replace_values,
    truncate_response,
)


def mask_unknown_values(text: str, conversation: Conversation, public_values: Iterable[str]) -> str:
    """Replace by its placeholder each value that neither `conversation` nor `public_values` has.

    `public_values` are strings such as those of `Template.public_values`. Case, spacing and
    punctuation are ignored in the comparison.
    """
    text = truncate_response(text)
    previous_turn = conversation.turns[-1] if conversation.turns else ""
    unknown = [
        value
        for value in find_values(text, previous_turn)
        if _is_suspect(value) and not conversation.contains_value(value)
    ]
    if not unknown:
        return text
    public_values = list(public_values)
    public_keys = set(map(normalize_value, public_values))
    public_numbers = set(map(normalize_number, public_values))

    def is_public(value: Value) -> bool:
        if value.kind == "amount":
            return normalize_number(value.text) in public_numbers
        return normalize_value(value.text) in public_keys

    return replace_values(text, (value for value in unknown if not is_public(value)))


def _is_suspect(value: Value) -> bool:
    """Uncased text has no capitals to show a name, so a word that only a name explains counts."""
    if value.certainty > Certainty.POSSIBLE:
        return True
    if value.kind != "name" or not value.text.islower():
        return False
    word = value.text.split()[0]
    given_names, surnames = lexicon.load_international_names()
    if lexicon.classify_word(word) is lexicon.WordClass.SURNAME:
        return given_names[word] + surnames[word] > 1
    is_unknown = lexicon.classify_word(word) is lexicon.WordClass.UNKNOWN
    return is_unknown and not lexicon.is_listed_term(word) and not lexicon.is_misspelling(word)
