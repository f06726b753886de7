"""Builds the site, and reads it in a browser."""

import runpy
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from playwright.sync_api import sync_playwright

from rnnspec.standard import pages
from rnnspec.standard.catalogue import cells_of
from rnnspec.standard.variants import variant

ROOT = Path(__file__).parents[2]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PHONE = {"width": 360, "height": 740}
TEMPLATE = ["idea", "formula", "executable-definition", "shapes", "rounding", "rules", "published-cases", "near-misses"]
SURVEY = """() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const article = document.querySelector("article");
    const prose = article.cloneNode(true);
    prose.querySelectorAll("code, math").forEach(each => each.remove());
    const scrolls = each => each !== article
        && (/auto|scroll/.test(getComputedStyle(each).overflowX) || scrolls(each.parentElement));
    const beyond = each => each.getBoundingClientRect().right > innerWidth + 1 && !scrolls(each.parentElement);
    return {
        ids: all("[id]").map(each => each.id),
        links: all("a[href]").map(each => each.getAttribute("href")),
        sections: all("article h2").map(each => each.textContent.replace("¶", "").toLowerCase().replaceAll(" ", "-")),
        formulas: all("math[display=block]").map(each => each.getBoundingClientRect().height),
        drawings: all("figure svg").map(each => each.getBoundingClientRect().height),
        tabs: all(".tabbed-labels label").map(each => each.textContent),
        tex: [...prose.textContent.match(/\\\\[a-z(\\[]+|\\$\\$/g) ?? [],
              ...all("math").flatMap(each => each.textContent.match(/[\\\\&]\\w*/g) ?? [])],
        overflowing: all("article *").filter(beyond).map(each => each.outerHTML.slice(0, 80)),
        width: document.documentElement.scrollWidth,
        text: article.textContent,
    };
}"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def home(built):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=built)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def problems():
    return {"console": [], "outside": []}


@pytest.fixture(scope="module")
def tab(home, problems):
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH: apt install chromium"

    def refuse(route):
        problems["outside"].append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        context = browser.new_context(viewport=PHONE)
        context.route(lambda url: not url.startswith(home), refuse)
        tab = context.new_page()
        tab.on("console", lambda message: message.type == "error" and problems["console"].append(message.text))
        tab.on("pageerror", lambda error: problems["console"].append(str(error)))
        yield tab
        browser.close()


@pytest.fixture(scope="module")
def site(built, home, tab):
    """What each page holds at phone width, by its path."""
    found = {}
    for file in sorted(built.rglob("index.html")):
        path = file.relative_to(built).as_posix().removesuffix("index.html")
        tab.goto(home + path)
        found[path] = tab.evaluate(SURVEY)
    return found


@pytest.mark.parametrize("name", pages.variants())
def test_a_variant_follows_the_template(site, name):
    page = site[f"spec/{name}/"]
    assert [section for section in page["sections"] if section != "conventions"] == TEMPLATE
    cells = cells_of(name) if name.endswith("backward") else cells_of(name)[:1]
    assert page["tabs"] == ["Pure Python", "NumPy", "PyTorch"] * len(cells)
    for cell in cells:
        assert f"def {variant(name, cell).signature.name}(" in page["text"]
    assert "worked-example" in page["ids"]
    assert set(pages.variants()[name].rules) <= set(page["ids"])


@pytest.mark.parametrize("name", [*pages.variants(), "numerics"])
def test_formulas_and_drawings_render(site, name):
    page = site[f"spec/{name}/"]
    assert min(page["formulas"]) > 10
    assert min(page["drawings"]) > 40
    assert page["tex"] == []


def test_ids_are_unique(site):
    assert [(path, name) for path, page in site.items() for name in page["ids"] if page["ids"].count(name) > 1] == []


def test_a_rule_has_its_anchor_to_itself(site):
    """A heading that takes a rule's id first would push the rule's own to `id_1`."""
    assert [rule.id for rule in pages.rules().values() if f"{rule.id}_1" in site[f"spec/{rule.page}/"]["ids"]] == []


def test_the_first_page_shows_a_failure_with_its_cause(site):
    assert "FAIL" in site[""]["text"]
    assert "tanh is applied to each contribution separately" in site[""]["text"]


def test_no_link_or_anchor_is_broken(site, built, home):
    broken = []
    for path, page in site.items():
        for link in page["links"]:
            url, anchor = urldefrag(urljoin(home + path, link))
            if url.startswith(home):
                target = unquote(url.removeprefix(home))
                if not (anchor in ["", *site[target]["ids"]] if target in site else (built / target).is_file()):
                    broken.append((path, link))
    assert broken == []


def test_nothing_overflows_at_phone_width(site):
    assert {path: page["overflowing"] for path, page in site.items() if page["overflowing"]} == {}
    assert max(page["width"] for page in site.values()) <= PHONE["width"]


@pytest.mark.parametrize("rule", ["round-final-only", "output-shape", "no-history", "lengths"])
def test_search_finds_a_rule(site, home, tab, rule):
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(home)
    tab.get_by_role("textbox", name="Search").press_sequentially(rule)
    result = tab.locator(f".md-search-result a[href*='/{pages.rules()[rule].page}/'][href$='#{rule}']")
    result.click(timeout=15_000)
    assert "MUST" in tab.locator(f"h3#{rule} + p").inner_text()


def test_the_console_is_clean_and_no_request_leaves_the_host(site, problems):
    assert problems == {"console": [], "outside": []}


def test_an_extra_needs_exactly_one_place_in_its_page():
    woven = runpy.run_path(str(ROOT / "docs" / "weave" / "extras.py"))["woven"]
    page = "## One\n\n## Two\n"
    assert woven(page + "<!-- before: ## Two -->\nExtra").split() == ["##", "One", "Extra", "##", "Two"]
    for start, count in (("## Three", 0), ("##", 2)):
        with pytest.raises(ValueError, match=f"{count} lines"):
            woven(f"{page}<!-- before: {start} -->\nExtra")


def test_build_time_code_is_not_published(built):
    assert not (built / "weave").exists()
