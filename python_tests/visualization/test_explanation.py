from html.parser import HTMLParser

import pytest

import rgfast
from rgfast.inference import Alignment, Reply, Retrieved
from rgfast.visualization import Explanation
from rgfast.visualization.heatmap import Heatmap
from rgfast.visualization.highlighting import (
    build_keyword_classes,
    get_token_classes,
    highlight_text,
)

MARKUP = '</bdi></title><b onclick="x">{{ 1 }}&amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def make_explanation(text):
    hit = Retrieved(0, 0.75, "inside", rgfast.Pair(text, text, None, {text: text}))
    far = Retrieved(1, 0.25, "below", rgfast.Pair("far", "away"))
    reply = Reply(text, text, [hit, far], ["zz"], ["zz"], ["[MASK]", text])
    alignment = Alignment([text], [1.0], [[0.5, -2.0]])
    return Explanation(reply, alignment, alignment, rgfast.Config(k=1))


@pytest.mark.parametrize("render", [Explanation.to_html, Explanation._repr_html_])
def test_page_escapes_corpus_text(render):
    page = Page(render(make_explanation(MARKUP + "\x1b\u202e\ud83d")))
    assert page.tags == Page(render(make_explanation("plain"))).tags
    assert page.text.count(MARKUP + r"\u001b\u202e\ud83d") >= 8
    assert not any(tag == "script" or {"src", "href"} & set(names) for tag, names in page.tags)


def test_text_summary_is_truncated_and_escaped():
    lines = str(make_explanation("\x1b[2J\n" + "x" * 500)).split("\n")
    assert len(lines) == 6 and all(line.isprintable() for line in lines)
    assert len(lines[1]) < 170


def test_pairs_beyond_k_are_collapsed():
    visible, collapsed = make_explanation("near").to_html().split("<details>")
    assert "0.75" in visible and "away" not in visible and "away" in collapsed


@pytest.mark.parametrize(
    ("text", "keywords", "expected"),
    [
        ("Hair, chair and HAIR", ["hair"], "[Hair], chair and [HAIR]"),
        ("用iPhone拍照", ["iphone", "照"], "用[iPhone]拍[照]"),
        ("a cafe\u0301 or cafe", ["café"], "a [cafe\u0301] or [cafe]"),
        ("don't 'go' 3.5.", ["don't", "3.5"], "[don't] 'go' [3.5]."),
        ("two\nlines", [], "two\nlines"),
    ],
)
def test_only_whole_keywords_are_highlighted(text, keywords, expected):
    spans = highlight_text(text, build_keyword_classes(diffkey=keywords))
    assert "".join(f"[{span}]" if css_class else span for span, css_class in spans) == expected


def test_tokens_inherit_the_class_of_their_word():
    keyword_classes = build_keyword_classes(diffkey=["Seaside"], simkey=["seaside", "side"])
    both = "diffkey simkey"
    assert get_token_classes(["sea", "##side", "sea", "side"], keyword_classes) == [
        both,
        both,
        "",
        "simkey",
    ]


def test_lightness_increases_with_magnitude():
    heatmap = Heatmap.from_alignment(
        Alignment(["a", "b"], [0.2, 0.8], [[0.0, 1.0, 2.0], [-2.0, 3.0, -4.0]]), {}
    )
    lightness = [sum(bytes.fromhex(colour[1:])) for row in heatmap.rows for colour in row.colours]
    assert lightness[0] < lightness[1] < lightness[2] == lightness[3] < lightness[4] < lightness[5]
    assert (heatmap.max_magnitude, [row.relative_weight for row in heatmap.rows]) == (4, [0.25, 1])


def test_save_replaces_only_an_explanation(tmp_path):
    for text in ("first", "第二"):
        make_explanation(text).save(tmp_path / "why.html")
    assert 'lang="zh">第二<' in (tmp_path / "why.html").read_text(encoding="utf-8")
    (tmp_path / "mine.html").write_text("<!doctype html>")
    with pytest.raises(FileExistsError):
        make_explanation("a").save(tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "<!doctype html>"
