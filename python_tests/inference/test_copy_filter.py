from rgfast import Index, Pair
from rgfast.inference import Retrieved
from rgfast.inference.copy_filter import CopyFilter
from rgfast.tokenization.slots import Conversation


def make_filter(query, *rows):
    pairs = [Pair(*row) for row in rows]
    pool = [Retrieved(0, 0.5, "inside", pair) for pair in pairs]
    return CopyFilter(Conversation([query]), pool, Index.build(pairs).templates)


def test_another_persons_address_is_neither_quoted_nor_copied():
    copy_filter = make_filter(
        "Use blue82@mail.org please",
        ("Use blue8@mail.org please", "We will write to Blue8@mail.org in 2 days."),
        ("Use ab-12 please", "Order #AB-12 takes 3 days."),
        ("Use blue82@mail.org", "We will write to blue82@mail.org."),
    )
    assert [template.text for template in copy_filter.templates] == [
        "We will write to [email] in 2 days.",
        "Order #[code] takes 3 days.",
        "We will write to [email].",
    ]
    assert copy_filter.collect_literals(2) == {"blue82@mail.org": None, "[email]": 0, "2": 0}


def test_a_price_comes_from_a_neighbour_about_the_same_thing():
    pairs = [("Price of the lamp?", "The lamp is $5."), ("Kettle price?", "A kettle is $9.")]
    copy_filter = make_filter("Price of the kettle?", *pairs)
    assert copy_filter.collect_literals(1) == {"$9": 1} and not copy_filter.is_reusable(0)


def test_advice_about_another_thing_still_gives_its_link():
    copy_filter = make_filter(
        "My projector broke", ("My lamp broke", "Send the lamp via www.ex.org/fix")
    )
    assert copy_filter.collect_literals(4) == {"www.ex.org/fix": 0}


def test_the_nearest_advice_keeps_its_number_beside_a_pair_about_the_same_thing():
    pairs = [
        ("My lamp will not turn on", "Hold the button on the lamp for ten seconds."),
        ("My projector got wet", "Let the projector dry."),
    ]
    assert make_filter("My projector will not turn on", *pairs).collect_literals(2) == {"ten": 0}
