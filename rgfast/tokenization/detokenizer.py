"""Converts tokens back to text with the corpus's own casing, accents and spacing.

BERT's tokenizer discards all three, so `I'm` comes back as `i ' m`. The rules that restore them are
counted from the corpus, and so are specific to no language.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rgfast.tokenization.literals import find_literals, mask_literals
from rgfast.tokenization.wordpiece import WordPieceTokenizer

# A rule may name a word only if this many responses contain it, so one pair leaves no text here.
_MIN_RESPONSE_COUNT = 3
_WORD_CLASSES = ("word", "number", "wide")  # every other class is one punctuation mark

_FormCounts = Counter[tuple[str, str, str]]  # by word, surface form and left context
_SpacingCounts = Counter[tuple[tuple[str, ...], bool]]  # by spacing keys, and "a space precedes"


@dataclass(frozen=True)
class Detokenizer:
    word_forms: dict[str, str]  # a word's usual form inside a sentence, where that differs
    spacing_rules: dict[str, bool]  # by the classes around a gap; "=x" stands for the word x
    capitalized_contexts: list[str]  # the pairs of classes after which a word is capitalized

    @classmethod
    def fit(cls, tokenizer: WordPieceTokenizer, texts: list[str]) -> "Detokenizer":
        texts = list(map(mask_literals, texts))  # the dots of a URL end no sentence
        form_counts: _FormCounts = Counter()
        spacing_counts: _SpacingCounts = Counter()
        response_counts: Counter[str] = Counter()
        encodings = tokenizer.backend.encode_batch(texts, add_special_tokens=False)
        for text, encoding in zip(texts, encodings, strict=True):
            tokens, offsets = encoding.tokens, encoding.offsets
            spans = list(_iter_word_spans(tokens))
            words = [_join_tokens(tokens[start:end]) for start, end in spans]
            response_counts.update(set(words))
            for (start, end), word, (left_context, spacing_keys) in zip(
                spans, words, _iter_contexts(words), strict=True
            ):
                offset = offsets[start][0]
                form_counts[word, text[offset : offsets[end - 1][1]], left_context] += 1
                spacing_counts[spacing_keys, text[offset - 1 : offset].isspace()] += 1
        contexts = _fit_capitalized_contexts(form_counts)
        frequent = {word for word, count in response_counts.items() if count >= _MIN_RESPONSE_COUNT}
        frequent.discard("[UNK]")
        return cls(
            _fit_word_forms(form_counts, contexts, frequent),
            _fit_spacing_rules(spacing_counts, frequent),
            sorted(contexts),
        )

    def filter_rules(self, is_kept: Callable[[str], bool]) -> "Detokenizer":
        """Return a copy without the rules that name a word for which `is_kept` is false."""
        return Detokenizer(
            {word: form for word, form in self.word_forms.items() if is_kept(word)},
            {k: v for k, v in self.spacing_rules.items() if all(map(is_kept, _get_named_words(k)))},
            self.capitalized_contexts,
        )

    def detokenize(
        self, tokens: Sequence[str], verbatim_spans: Mapping[int, tuple[int, str]] = {}
    ) -> str:
        """`verbatim_spans` maps a position to (token count, text), where that text is known."""
        words, verbatim_forms, consumed_count = [], [], 0
        for start, end in _iter_word_spans(tokens):
            if start >= consumed_count:
                length, form = verbatim_spans.get(start, (0, ""))
                if start + length < end:
                    length, form = end - start, ""
                consumed_count = start + length
                word = form or _join_tokens(tokens[start:consumed_count])
                words.append("0" if find_literals(form) else word)
                verbatim_forms.append(form)
        text = ""
        for word, verbatim, (left_context, keys) in zip(
            words, verbatim_forms, _iter_contexts(words), strict=True
        ):
            form = verbatim or self.word_forms.get(word, word)
            can_capitalize = form.islower() and (not verbatim or form.isalpha())
            if can_capitalize and left_context in self.capitalized_contexts:
                form = form[0].upper() + form[1:]
            keys += (keys[-1].replace("number", "word"),)  # for a corpus with few numbers
            rules = (self.spacing_rules[key] for key in keys if key in self.spacing_rules)
            has_space = next(rules, _classify_word(word) in ("word", "number"))
            text += " " * (has_space and bool(text)) + form
        return text


def _iter_word_spans(tokens: Sequence[str]) -> Iterator[tuple[int, int]]:
    starts = [i for i, token in enumerate(tokens) if i == 0 or not token.startswith("##")]
    return zip(starts, [*starts[1:], len(tokens)], strict=False)


def _join_tokens(tokens: Sequence[str]) -> str:
    return "".join(token.removeprefix("##") for token in tokens)


def _classify_word(word: str) -> str:
    """Return one of _WORD_CLASSES. A punctuation mark is its own class."""
    if not word[0].isalnum():
        return word
    if unicodedata.east_asian_width(word[0]) == "W":
        return "wide"
    return "number" if word.isdigit() else "word"


def _iter_contexts(words: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each word's left context (two classes) and its spacing keys, most specific first.

    A mark's key includes the next class, which separates "uh-huh" from "so -- no". A word's key
    includes the word before a mark, which separates "goin' home" from "o'clock".
    """
    classes, in_quotes = ["start", "start"], False
    for word in words:
        in_quotes ^= word == '"'
        classes.append(("open" if in_quotes else "close") if word == '"' else _classify_word(word))
    classes.append("end")
    for position, word in enumerate(words):
        second_previous, previous, current, following = classes[position : position + 4]
        if current not in _WORD_CLASSES:
            keys = [f"{previous} {current} >{following}"]
        else:
            keys = [f"{previous} ={word}"]
            if second_previous in _WORD_CLASSES and previous not in _WORD_CLASSES:
                keys.append(f"={words[position - 2]} {previous} {current}")
                keys.append(f"{second_previous} {previous} {current}")
        yield f"{second_previous} {previous}", (*keys, f"{previous} {current}")


def _get_named_words(spacing_key: str) -> list[str]:
    return [part[1:] for part in spacing_key.split() if part[0] == "=" and part != "="]


def _fit_capitalized_contexts(form_counts: _FormCounts) -> set[str]:
    """Return the contexts that a capital follows over 75% of the time, for more than one form."""
    margins: Counter[str] = Counter()
    distinct_counts: Counter[str] = Counter()
    for (word, form, context), count in form_counts.items():
        if word.islower():
            margins[context] += count if form[:1].isupper() else -3 * count
            distinct_counts[context] += 1
    return {key for key, margin in margins.items() if margin > 0 and distinct_counts[key] > 1}


def _fit_word_forms(
    form_counts: _FormCounts, capitalized_contexts: set[str], frequent_words: set[str]
) -> dict[str, str]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (word, form, context), count in form_counts.items():
        if context in capitalized_contexts and form.istitle():  # no evidence about the word itself
            counts[word][form.lower()] += 0
        else:
            counts[word][form] += count
    modes = {word: forms.most_common(1)[0][0] for word, forms in counts.items()}
    return {word: form for word, form in modes.items() if form != word and word in frequent_words}


def _fit_spacing_rules(spacing_counts: _SpacingCounts, frequent_words: set[str]) -> dict[str, bool]:
    """Fit a backoff table: a specific key is kept only where the more general ones are wrong."""
    margins: Counter[str] = Counter()
    for (keys, has_space), count in spacing_counts.items():
        for key in keys:
            margins[key] += count if has_space else -count
    rules = {keys[-1]: margins[keys[-1]] > 0 for keys, _ in spacing_counts}
    for level in (-2, -3, -4):
        for keys in (keys[level:] for keys, _ in spacing_counts if len(keys) >= -level):
            margin, backoff = margins[keys[0]], next(rules[key] for key in keys if key in rules)
            is_exception = abs(margin) >= _MIN_RESPONSE_COUNT and (margin > 0) != backoff
            if is_exception and frequent_words.issuperset(_get_named_words(keys[0])):
                rules[keys[0]] = margin > 0
    return rules
