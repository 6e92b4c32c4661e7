"""Model-written responses that contain no private value."""

import pytest

from rgfast import Index, sample


@pytest.mark.parametrize(
    "response",
    [
        "You can install the calendar app from the software center.",
        "Öffnen Sie das Menü. Fertig.",
        "Wir senden Ihnen die Rechnung per Post.",
        "Bitte starten Sie den Drucker neu und prüfen Sie das Kabel.",
        "Vous pouvez retourner le colis dans un Relais.",
        "Puede cambiar la mochila con el recibo.",
        "Wij sturen het pakket morgen.",
        "Il pacco arriva domani.",
    ],
)
def test_a_response_without_values_is_unchanged(response):
    (suggestion,) = Index.build([("question", response)]).suggest("question")
    assert suggestion.response == response


def test_only_the_samples_conversations_have_private_values(help_desk_index):
    templates = help_desk_index.templates
    masked = [pair for pair in sample.pairs() if templates.build_template(pair).withheld_count]
    assert masked and all(pair.history for pair in masked)


def test_a_price_stays_public_when_only_another_clause_is_personal():
    prices = {"lamp": "$19.99", "desk": "$132.99", "chair": "$45.99", "shelf": "$58.99"}
    question = "My flat is empty, what does a {} cost?".format
    index = Index.build((question(item), f"That is {price}.") for item, price in prices.items())
    for item, price in prices.items():
        assert index.suggest(question(item))[0].response == f"That is {price}."
