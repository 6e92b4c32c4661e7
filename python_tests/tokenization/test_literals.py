import pytest

from rgfast.tokenization.literals import find_literals


@pytest.mark.parametrize(
    ("text", "literals"),
    [
        ("It costs $1,299.50, or 15% less.", ["$1,299.50", "15%"]),
        (
            "See (https://ex.com/a_b?c=1#d), or www.ex.de.",
            ["https://ex.com/a_b?c=1#d", "www.ex.de"],
        ),
        ("Write to first.last+x@mail.ex.co.uk!", ["first.last+x@mail.ex.co.uk"]),
        ("Order #AB-1234 left on 2026-03-04 at 3:45pm", ["#AB-1234", "2026-03-04", "3:45pm"]),
        ("Call +1 (555) 010-9999 or 0800 123 456.", ["+1 (555) 010-9999", "0800 123 456"]),
        ("We are at 221B Baker Street, floor 2.", ["221B Baker Street", "2"]),
        ("订单A123号，３个，见ex.com。", ["A123", "３", "ex.com"]),
        ("Hi [name], one tenant waits Twenty-two days [sic]", ["[name]", "Twenty-two"]),
        ("一般需要三十天", ["三十"]),
        ("Well-known words...come e.g. here/there", []),
    ],
)
def test_literals_are_found_whole(text, literals):
    assert find_literals(text) == literals
