"""A Markdown extension that turns the TeX which arithmatex has marked into MathML, so that no script is needed."""

import html
import re

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor

MARKED = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def _mathml(tex: str, display: str) -> str:
    # latex2mathml knows `aligned` only by another name, and browsers space a bar as a relation unless told not to.
    mathml: str = convert(tex.replace("{aligned}", "{align*}"), display=display)
    return re.sub(r"<mo[^>]*>(&#x0007C;|\|)</mo>", '<mo stretchy="false" lspace="0" rspace="0">|</mo>', mathml)


def _typeset(found: re.Match[str]) -> str:
    tex = html.unescape(found[2])
    return _mathml(tex, "inline") if found[1] == "span" else f'<div class="formula">{_mathml(tex, "block")}</div>'


class Typeset(Postprocessor):
    def run(self, text: str) -> str:
        return MARKED.sub(_typeset, text)


class MathML(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.postprocessors.register(Typeset(md), "mathml", 0)


makeExtension = MathML
