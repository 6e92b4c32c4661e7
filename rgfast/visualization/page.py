"""Render the page's template, which escapes every value."""

import functools
import re
from typing import TYPE_CHECKING

from rgfast.corpus.display import escape_control_characters
from rgfast.corpus.language import HAN
from rgfast.visualization.heatmap import GRADIENT, Heatmap
from rgfast.visualization.highlighting import (
    build_keyword_classes,
    get_keyword_class,
    highlight_text,
)

if TYPE_CHECKING:
    import jinja2

    from rgfast.visualization.explanation import Explanation

PAGE_PREFIX = "<!doctype html>\n<!-- rgfast explanation -->\n"


def render_page(explanation: "Explanation", standalone: bool) -> str:
    """Return a standalone page, or a fragment with scoped styles."""
    reply = explanation.reply
    diffkey, simkey = (
        build_keyword_classes(diffkey=reply.diffkey),
        build_keyword_classes(simkey=reply.simkey),
    )
    text = _load_template().render(
        standalone=standalone,
        reply=reply,
        config=explanation.config,
        language="zh" if re.search(HAN, reply.query + reply.text) else "en",
        diffkey=diffkey,
        simkey=simkey,
        all_keywords=build_keyword_classes(diffkey=reply.diffkey, simkey=reply.simkey),
        query_heatmap=Heatmap.from_alignment(explanation.query_alignment, diffkey),
        response_heatmap=Heatmap.from_alignment(explanation.response_alignment, simkey),
    )
    return PAGE_PREFIX + text if standalone else text


@functools.cache
def _load_template() -> "jinja2.Template":
    import jinja2

    def escape_value(value: object) -> object:
        return escape_control_characters(value, keep="\r\n\t") if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=escape_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        highlight_text=highlight_text, get_keyword_class=get_keyword_class, gradient=GRADIENT
    )
    return environment.get_template("page.html")
