"""A Markdown extension that weaves the site's extras into a page of `spec/`, which stays plain Markdown.

A file in `docs/spec/` includes its page, and then lists the extras. Each starts with a comment such as
`<!-- before: ## Shapes -->`, and is moved in front of the page's one line that starts with those words.
"""

import re

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor

PLACE = re.compile(r"^<!-- before: (.+) -->$", re.M)
SHARED_RULE = re.compile(r"^- \[`([a-z-]+)`\]\([a-z-]+\.md#\1\)$", re.M)


def woven(text: str) -> str:
    page, *rest = PLACE.split(text)
    if not rest:
        return text
    # Reports link to a rule on the variant's own page, even if another page states it.
    lines = SHARED_RULE.sub(r"\g<0>{#\1}", page).split("\n")
    for start, extra in zip(rest[::2], rest[1::2]):
        found = [at for at, line in enumerate(lines) if line.startswith(start)]
        if len(found) != 1:
            raise ValueError(f"An extra belongs before {start!r}, but {len(found)} lines of the page start with that.")
        lines.insert(found[0], extra.strip() + "\n")
    return "\n".join(lines)


class Weave(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        return woven("\n".join(lines)).split("\n")


class Extras(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        # After the page is included (32), and before blocks of code are run (25).
        md.preprocessors.register(Weave(md), "extras", 31)


makeExtension = Extras
