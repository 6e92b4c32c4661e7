"""How text becomes words: the built-in rule, or the user's own tokens."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rgfast.index.extension import _index

Tokenizer = Callable[[str], Iterable[str]]
Query = str | Sequence[str]

BUILT_IN = "words"
PRETOKENIZED = "lists of tokens"

# Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Balinese, Javanese and Yi
_UNSPACED_SCRIPTS = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9df]"
)


def words(text: str) -> list[str]:
    """The words of `text`, in order and with repeats.

    A word is a run of letters, marks and digits after NFKC and case folding. Each Han or kana
    character is a word of its own, and everything else separates words.
    """
    return _index.words(text)


def needs_tokenizer(texts: Sequence[str]) -> bool:
    """Whether over 10% of `texts` are in a script that the built-in rule cannot split."""
    return sum(len(_UNSPACED_SCRIPTS.findall(text)) > 3 for text in texts) > len(texts) / 10


@dataclass(frozen=True)
class WordRule:
    """How an index splits text into words. `name` is saved, and `tokenizer` is not."""

    name: str
    tokenizer: Tokenizer | None = None

    @classmethod
    def from_tokenizer(cls, tokenizer: Tokenizer) -> "WordRule":
        named = tokenizer if hasattr(tokenizer, "__qualname__") else type(tokenizer)
        return cls(f"{getattr(named, '__module__', None)}.{named.__qualname__}", tokenizer)

    def encode(self, query: Query) -> str | bytes:
        """Convert `query` to the extension's input: text, or tokens each prefixed by 0xFF."""
        tokens: object = query
        if isinstance(query, str):
            if self.name == BUILT_IN:
                return query
            if self.tokenizer is None:
                raise ValueError(
                    f"this index was built with its own tokenizer ({self.name}): "
                    "pass lists of tokens, or use Index.load(path, tokenizer=...) in Python"
                )
            tokens = self.tokenizer(query)
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(f"expected text or a list of tokens, got {type(tokens).__name__}")
        return b"".join(map(_encode_token, tokens))

    def encode_turn(self, turn: str) -> str | bytes:
        """Convert a history turn to its stored form: the text, then any custom tokens."""
        encoded = self.encode(turn)
        return encoded if isinstance(encoded, str) else encode_utf8(turn) + b"\xff" + encoded

    def encode_previous_turn(self, history: Sequence[Query]) -> str | bytes | None:
        """Return the last turn of `history` as `encode` does, or None if there is no history."""
        if isinstance(history, str | bytes) or not isinstance(history, Sequence):
            raise TypeError(f"history must be a list of turns, got {type(history).__name__}")
        return self.encode(history[-1]) if history else None

    def get_word_set(self, query: Query) -> set[bytes]:
        encoded = self.encode(query)
        return (
            self.get_word_set(words(encoded))
            if isinstance(encoded, str)
            else set(encoded.split(b"\xff")[1:])
        )


def encode_utf8(text: str) -> bytes:
    """Encode `text` as the extension does, with unpaired surrogates preserved."""
    return text.encode(errors="surrogatepass")


def _encode_token(token: object) -> bytes:
    if not isinstance(token, str):
        raise TypeError(f"a token must be a string, got {type(token).__name__}")
    return b"\xff" + encode_utf8(token)
