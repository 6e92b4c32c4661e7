"""Fits the corpus statistics that a model is saved with."""

from rgfast.index import Index
from rgfast.index.model_statistics import sample_pairs
from rgfast.tokenization.statistics import CorpusStatistics
from rgfast.tokenization.wordpiece import WordPieceTokenizer


def fit_corpus_statistics(tokenizer: WordPieceTokenizer, index: Index) -> CorpusStatistics:
    """Fit on the templates, so that the statistics name no private value."""
    templates = map(index.templates.build_template, sample_pairs(index))
    return CorpusStatistics.fit(tokenizer, [template.text for template in templates])
