"""Files as people write and save them. They are loaded as Python would, and nothing is repaired."""

import textwrap

import pytest

from workspace import RIGHT, SUM, WRONG, cell, notebook

DEMO = "\nraise SystemExit('the demo ran')\n"
DOWNLOAD = "\ndef download():\n    raise OSError('no network')\n\ndata = download()\nprint(data.shape)\n"
TANH = "import numpy as np\n\ndef squash(z):\n    return np.tanh(z)\n"


def using(activation, above):
    return cell(f"return {activation}({SUM})", above)


def scaled(above):
    """Right only if `above` leaves the scale at 1."""
    return cell(f"return np.tanh(config['scale'] * ({SUM}))", f"import numpy as np\n{above}")


CATCHES_CTRL_C = "for _ in range(3):\n    try: time.sleep(600)\n    except KeyboardInterrupt: pass"
SUPPORT = {
    "settings.py": "import os\nconfig = {'scale': float(os.environ.get('SCALE', 2))}",
    "shared.py": "config = {'scale': 2}\ndef tuned(function):\n    config['scale'] = 1\n    return function",
    "tunes.py": "import shared\nshared.config['scale'] = 1",
    "fast.py": "import nope\ndef squash(z): return nope.tanh(z)",
    "maths.py": TANH + DOWNLOAD,
    "quiet.py": TANH,
    "elsewhere/far.py": TANH,
    "relay.py": "import quiet\n",
    "bare/__init__.py": "",
    "bare/maths.py": TANH + DEMO,
    "shadow/__init__.py": "from .squash import squash\n",
    "shadow/squash.py": TANH + DEMO,
    "listed/__init__.py": "from . import maths\n",
    "listed/maths.py": TANH + DEMO,
    "unfinished.py": "def squash(z:\n",
    "lessons/one.txt": "1",
    "bare/one.txt": "1",
    "bare/dotted.py": RIGHT + DEMO,
}
PASSING = {
    "demos.py": "import not_installed\nimport numpy as np, missing\n" + RIGHT + DOWNLOAD + "rnn_cell_forward(1)" + DEMO,
    "guard.py": RIGHT + "if __name__ == '__main__':\n    np = None\n",
    "stores.py": using(
        "table['f'](steps[0])",
        "import numpy as np\ntable, steps = {}, []\ntable['f'] = lambda f: f\n"
        "def prepare():\n    steps.append(np.tanh)\nprepare()",
    ),
    "demo_instance.py": "from torch import nn\n" + RIGHT + "rnn = nn.RNN(absent, 4).to('cpu')\ngru_cell = None\n",
    "redefined.py": cell("return x") + RIGHT,
    "colab.py": "!pip install numpy \\\n  torch\n%matplotlib inline\n" + RIGHT,
    "book.ipynb": notebook(
        " %load_ext autoreload\n import numpy as np\n a, b = !ls\n np.tanh?",
        "%%bash\nexit 1",
        "this cell is not Python",
        "%%time\n" + cell(above=""),
        DOWNLOAD,
    ),
    "colab_drive.py": "import sys\nfrom google.colab import drive\nsys.path.append(drive.mount())\n" + RIGHT,
    "search_path.py": using("squash", "import sys\nsys.path.append('elsewhere')\nfrom far import squash"),
    "run.ipynb": notebook("%run maths.py", using("squash", "")),
    "sibling.py": using("squash", "from maths import squash, absent"),
    "sibling_module.py": using("m.squash", "import maths as m"),
    "whole_module.py": using("getattr(quiet, 'squash')", "import quiet"),
    "relayed_module.py": using("quiet.squash", "from relay import *"),
    "late_import.py": cell(f"import quiet\nreturn quiet.squash({SUM})", ""),
    "stars.py": using("squash", "from not_installed import *\nfrom math import *\nfrom maths import *"),
    "package.py": using("maths.squash", "from bare import *\nfrom bare import maths"),
    "package_function.py": using("squash", "from shadow import squash"),
    "package_module.py": using("maths.squash", "from listed import maths"),
    "bare/relative.py": using("squash", "from .maths import squash"),
    "bare/absolute.py": using("squash", "from bare.maths import squash"),
    "bom and crlf.py": b"\xef\xbb\xbf" + RIGHT.replace("\n", "\r\n").encode(),
    "déclaré.py": f"# coding: latin-1\nname = 'Zoë'\n{RIGHT}".encode("latin-1"),
    "numpy.py": RIGHT,
    "alias.py": scaled("config = {'scale': 2}\nsame = config\nsame['scale'] = 1"),
    "argument.py": scaled("config = {'scale': 2}\ndef tune(given): given.update(scale=1)\ntune(config)"),
    "environment.py": scaled("import os\nos.environ['SCALE'] = '1'\nfrom settings import config"),
    "loaded_once.py": scaled("import tunes\nfrom shared import config"),
    "registry.py": scaled("from shared import config, tuned\n@tuned\ndef anything(): ..."),
    "slow_but_needed.py": scaled("import time\ndef read(): return time.sleep(0.8) or {'scale': 1}\nconfig = read()"),
    "slow_change.py": scaled("import time\nconfig = {}\ndef tune(c): time.sleep(0.8); c['scale'] = 1\ntune(config)"),
    "never_ends.py": RIGHT + "import time\nwhile True: pass\ntime.sleep(600)\ninput()\n" + CATCHES_CTRL_C,
    "dies_in_demo.py": RIGHT + "import os\nos._exit(1)",
    "falls_back.py": using("squash", "try:\n    from fast import squash\nexcept ImportError:\n    from quiet import *"),
    "needs_it_to_plot.py": cell(f"if x is None: plt.plot(x)\nreturn np.tanh({SUM})", "import numpy as np, nope as plt"),
    "name_reused.py": RIGHT + "rnn_cell_forward = 3",
    "magics.ipynb": notebook(
        "%env SCALE=1", "%%writefile new.py\n" + SUPPORT["settings.py"], scaled("from new import *")
    ),
    "lessons/looks_up.ipynb": notebook(using("squash", "import sys\nsys.path += ['../elsewhere']\nfrom far import *")),
    "lessons/data_beside.py": scaled("config = {'scale': np.loadtxt('one.txt')}"),
    "lessons/data_above.ipynb": notebook(scaled("config = {'scale': np.loadtxt('lessons/one.txt')}")),
    "bare/resources.py": scaled(
        "import importlib.resources as r, pkgutil\none = int(r.files('bare').joinpath('one.txt').read_text())\n"
        "config = {'scale': one * int(pkgutil.get_data('bare', 'one.txt'))}"
    ),
    "slow_file.py": scaled("import time\ntime.sleep(0.8) or np.save('s', 1)\nconfig = {'scale': np.load('s.npy')}"),
    "displays.ipynb": notebook(cell(f"display(x)\nreturn np.tanh({SUM})")),
    "variables.ipynb": notebook(
        "one, file = 1, 'settings.py'\n%env SCALE={one}\n%run $file\n%mkdir -p out\nopen('out/log', 'w') and config",
        scaled("open('out/log').read() or config.update(unused=0)"),
    ),
    "mended.ipynb": notebook(cell("return ("), RIGHT),
}
FAILING = {
    "never_imported.py": (cell(above=""), "fail", "never_imported.py, line 4: return np.tanh("),
    "own_names.py": (
        "def step(x, h, W, U):\n    return np.tanh(x @ W + h @ U)",
        "fail",
        "own_names.py, line 2: return np",
    ),
    "no_base.py": ("class MyRNN(nn.Module): ...", "fail", "name 'nn' is not defined"),
    "unbuildable.py": (
        "import math\nclass RNN:\n    def __init__(self, n): math.randn(n)\n"
        "    def step(self, x, h): return tanh(x @ self.W + h @ self.U)",
        "error",
        "module 'math' has no attribute 'randn'",
    ),
    "never_defined.py": (using("f", "f = np.tanh"), "fail", "never_defined.py, line 1: f = np.tanh"),
    "uninstalled.py": (using("nope.tanh", "import nope"), "error", "needs the package 'nope'"),
    "own_names_uninstalled.py": ("import nope\nclass RNN(nope.Layer): ...", "error", "needs the package 'nope'"),
    "elsewhere/deep/cell.py": (using("squash", "from far import squash"), "error", "run rnnspec from there"),
    "uninstalled_late.py": (cell("import nope", ""), "error", "needs the package 'nope'"),
    "uninstalled_star.py": (using("tanh", "from nope import *"), "error", "needs the package 'nope'"),
    "runs_absent.ipynb": (notebook("%run gone.py", using("squash", "")), "error", "%run gone.py: There is no such"),
    "needs_download.py": (using("data", DOWNLOAD), "error", "OSError: no network"),
    "broken_sibling.py": (using("squash", "from unfinished import squash"), "error", "In unfinished.py: Syntax error"),
    "broken_cell.ipynb": (
        notebook("import numpy as np", cell("return (", "")),
        "error",
        "In cell 2: Syntax error on line",
    ),
    "broken_imports.ipynb": (
        notebook("import numpy as np\noops (", cell(above="")),
        "error",
        "In cell 1: Syntax error on line 2",
    ),
    "half_tuned.py": (scaled("config = {'scale': 1}\nsame = config\nsame['scale'] = 1 / 0"), "error", "ZeroDivision"),
    "stale.py": (scaled("one = 1\none = open('absent')\nconfig = {'scale': one}"), "error", "absent"),
    "redefinition.ipynb": (notebook(RIGHT, cell("return (", "")), "error", "In cell 2: Syntax error"),
    "written.ipynb": (notebook(WRONG, "%%writefile other.py\n" + RIGHT), "fail", "bias_hh"),
    "guarded.py": ("if __name__ == '__main__':\n" + textwrap.indent(RIGHT, "    "), "error", "never reached"),
    "unrelated.py": ("def add(a, b):\n    return a + b\n", "error", "Nothing in it was recognised"),
}
UNREADABLE = {
    "empty.py": ("", "The file is empty"),
    "binary.py": (b"\x7fELF\0\1", "The file is binary"),
    "undeclared.py": ("name = 'Zoë'".encode("latin-1"), "not text in UTF-8"),
    "oversized.py": ("#" * 2**21, "larger than the limit of 1 MB"),
    "broken.py": (RIGHT.replace("):", ")"), "Syntax error on line 3"),
    "nested.py": ("x = " + "-" * 100_000 + "1", "nested too deeply"),
    "cut.ipynb": (notebook(RIGHT)[:-20], "not a Jupyter notebook"),
    "all_broken.ipynb": (notebook("", "def f(:"), "In cell 2: Syntax error on line 1"),
}
ABSENT = {
    "absent.py": "There is no such file.",
    "nunpy": "Did you mean 'numpy'?",
    "guard.py:rnn_cell_forward.method": "Did you mean 'rnn_cell_forward'?",
    "guard.py:rnn_cell_foward": "Did you mean 'rnn_cell_forward'?",
}
DOTTED = "bare.dotted:rnn_cell_forward"


@pytest.fixture(scope="module")
def checked(module_workspace):
    faulty = {name: row[0] for name, row in (FAILING | UNREADABLE).items()}
    return module_workspace.write(SUPPORT | PASSING | faulty).check(*PASSING, *faulty, *ABSENT, DOTTED)


@pytest.mark.parametrize("name", [*PASSING, DOTTED])
def test_it_passes_as_the_plain_file_does(checked, name):
    assert (checked[name]["verdict"], checked[name]["message"]) == ("pass", None)
    assert checked[name]["cases"] == checked["guard.py"]["cases"]


@pytest.mark.parametrize("name", FAILING)
def test_what_is_missing_is_named(checked, name):
    _, verdict, message = FAILING[name]
    assert checked[name]["verdict"] == verdict
    assert message in str(checked[name])


@pytest.mark.parametrize(("name", "message"), ({name: row[1] for name, row in UNREADABLE.items()} | ABSENT).items())
def test_an_unreadable_target_gets_one_line(checked, name, message):
    lines = checked.out.splitlines()
    (at,) = [at for at, line in enumerate(lines) if line.startswith(f"ERROR  {name} ")]
    assert checked[name]["verdict"] == "error"
    assert message in lines[at]
    assert lines[at + 1][:1].strip()


def test_an_unrecognised_file_gets_an_adapter(checked):
    assert "def adapter(x, h_prev, weight_ih, " in checked["unrelated.py"]["adapter"]


def test_a_file_that_a_notebook_runs_needs_no_cell(workspace):
    workspace.write({"shared maths.py": TANH, "a.ipynb": notebook('%run -i "shared maths.py"', using("squash", ""))})
    assert workspace.check(".").verdicts == {"a.ipynb": "pass"}


def test_no_cache_is_left_beside_the_code(checked, module_workspace):
    assert not [name for name in module_workspace.files() if "__pycache__" in name or ".hypothesis" in name]


def test_a_report_repeats_though_the_code_draws_at_random(workspace):
    drawn = "random.random() + np.random.rand() + np.random.default_rng().random()"
    workspace.write({"a.py": cell(f"raise ValueError(first, {drawn})", f"import random, numpy as np\nfirst = {drawn}")})
    assert workspace.check("a.py").out == workspace.check("a.py").out
