"""The pages and the code say the same."""

import re
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.cases.abilities import Abilities, Interface
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import AMPLIFYING, Regime
from rnnspec.diagnosis.near_misses import NearMiss, altered, in_cell
from rnnspec.judging.rules import RULES
from rnnspec.standard import pages
from rnnspec.standard.case import SIZES
from rnnspec.standard.catalogue import cells_of
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

FLOAT64 = PRECISIONS["float64"]
TEXTS = {page.name: page.read_text("utf-8") for page in files("rnnspec_spec").iterdir() if page.name.endswith(".md")}
SITE_ONLY = r"^ *```\S+ .*|^ *```\{|\bweave\.|\{ *[#.:][a-z-]+ *\}|^(?:--8<--|!!!|\?\?\?|===|:::) .*|<!--"


def source(name, cell=None, parts=()):
    options = Options(cell=cell or cells_of(name)[0])
    return CaseMaker(Interface(variant(name, options.cell), options, Abilities((), parts=parts)), FLOAT64, 0)


@pytest.mark.parametrize("file", sorted(TEXTS))
def test_a_page_holds_no_build_time_code_or_syntax_of_the_site(file):
    assert re.findall(SITE_ONLY, TEXTS[file], re.M) == []


@pytest.mark.parametrize("file", sorted(TEXTS))
def test_a_page_s_links_work_in_a_repository_browser(file):
    """There, only a heading has an anchor."""
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)?#?([\w-]*)\)", TEXTS[file]):
        headings = re.findall(r"^##+ (.*)", TEXTS[target or file], re.M)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


def test_each_rule_has_a_property_and_each_property_a_rule():
    assert set(pages.rules()) == set(RULES) == {rule for page in pages.variants().values() for rule in page.rules}


def test_each_rule_says_must_and_gives_a_near_miss():
    assert [rule.id for rule in pages.rules().values() if "MUST" not in rule.text or "Near miss" not in rule.text] == []


@pytest.mark.parametrize(
    ("name", "parts", "count"),
    [
        ("rounded-sequence", (), 3),
        ("rounded-step", (), 3),
        ("two-bias-cell", ("readout",), 1),
        ("two-bias-cell", (), 2),
        ("layer", (), 1),
        ("lstm-cell", (), 1),
    ],
)
def test_the_formula_gives_the_published_values(name, parts, count):
    cases = list(RULES["published-cases"].cases(source(name, parts=parts)))
    assert len(cases) == count
    for case in cases:
        balls = variant(name, cells_of(name)[0]).expected(case, FLOAT64, {})
        shared = case.published.keys() & balls.keys()
        assert shared
        for output in shared:
            assert np.nanmax(np.abs(balls[output].mid - case.published[output])) <= 5e-9


@pytest.mark.parametrize("name", [name for name, page in pages.variants().items() if page.mistakes])
def test_each_near_miss_on_a_page_changes_the_result(name):
    # Rounding at every step shows only where the recurrent weights magnify it.
    spec, case = variant(name), source(name).case([Regime(weights=2), AMPLIFYING], 16, SIZES)
    for mistake in spec.page.mistakes:
        near = altered(spec, NearMiss(mistake.cause, edit=in_cell(mistake=mistake))).expected(case, FLOAT64, {})
        true = spec.expected(case, FLOAT64, {})
        assert any(ball.excludes(near[output].mid).any() for output, ball in true.items()), mistake.cause
        assert mistake.rule in spec.rules


def test_cases_do_not_depend_on_what_is_imported(tmp_path):
    (tmp_path / "constants.py").write_text("\n".join(f"n{at} = {at * 977}" for at in range(300)))
    code = (
        "{}import rnnspec; calls = []\n"
        "def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):\n"
        "    calls.append((x.shape, h_prev.shape, float(x.sum())))\n"
        "    return __import__('numpy').tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh + bias_hh)\n"
        "print(rnnspec.check(rnn_cell_forward), calls)"
    )
    printed = {
        subprocess.run([sys.executable, "-c", code.format(first)], cwd=tmp_path, capture_output=True, check=True).stdout
        for first in ("", "import constants;")
    }
    assert len(printed) == 1
    assert not (tmp_path / ".hypothesis").exists()
