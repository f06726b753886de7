"""A class as Canvas or Moodle gives it: sorted by student, unpacked safely, and given points."""

import csv
import io
import json
import stat
import zipfile

import pytest

from rnnspec.loading import archives
from rnnspec.running import gathering
from rnnspec.running.staging import staging
from rnnspec.standard.choices import UsageError
from rnnspec.views import ownership
from test_folders import COURSE, LAYER
from workspace import RIGHT, SUM, WRONG, cell


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def gathered(workspace):
    """Each submission's code by its path, and all that is said about it."""

    def run(files, as_zip=True):
        source = "class.zip" if as_zip else "class"
        workspace.write({source: zipped(files)} if as_zip else {f"class/{name}": files[name] for name in files})
        before = workspace.files()
        with staging(workspace.folder, workspace.temporary) as stage:
            found = gathering.gather(workspace.folder / source, stage, {"f", "g"}, lambda *progress: None)
            assert workspace.files() == before and list(stage.folder.iterdir()) == [found.staged]
            return {each.name: (code_of(each), " ".join(each.notes + each.losses)) for each in found.submissions}

    def code_of(submission):
        return {file.relative_to(submission.path).as_posix(): file.read_text() for file in submission.files}

    return run


F, OLD_F, G = "def f(): 2", "def f(): 1", "def g(): 1"
UUID = "0a1b2c3d-0000-4000-8000-0123456789ab"
NAMINGS = {
    "canvas": (
        {"müllerzoë_12_345_my_cell-1.py": F, "müllerzoë_12_346_2_g.py": G, "müllerzoë_13_347_a.py": F},
        {"müllerzoë_12": {"my_cell.py": F, "2_g.py": G}, "müllerzoë_13": {"a.py": F}},
    ),
    "canvas's attempts": (
        {"a_1_99_c-2.py": OLD_F, "a_LATE_1_100_c.py": F, "b_2_5_c-7.py": OLD_F, f"b_2_6_c-{UUID}.py": F},
        {"a_1": {"c.py": F}, "b_2": {"c.py": F}},
    ),
    "parts": ({"a_1_5_part-1.py": F, "a_1_6_part-2.py": G}, {"a_1": {"part-1.py": F, "part-2.py": G}}),
    "anonymous": (
        {"anon_x1Y2z_5_c.py": F, "LATE_anon_12345_6_c.py": F},
        {"anon_x1Y2z": {"c.py": F}, "anon_12345": {"c.py": F}},
    ),
    "zips": (
        {"a_1_5_hw.zip": zipped({"old.py": OLD_F}), "a_1_6_hw-1.zip": zipped({"in.zip": zipped({"src\\c.py": F})})},
        {"a_1": {"hw.zip/in.zip/src/c.py": F}},
    ),
    "moodle": (
        {
            "A B_1_assignsubmission_file_/c.py": OLD_F,
            "A B_1_assignsubmission_file_/c (1).py": F,
            "A B_1_assignsubmission_onlinetext_/onlinetext.html": "",
            "李 雷_2_assignsubmission_file/src/c.py": F,
            "C D_3_assignsubmission_file_my_cell.py": F,
        },
        {"A B_1": {"c.py": F}, "李 雷_2": {"src/c.py": F}, "C D_3": {"my_cell.py": F}},
    ),
    "zipped again on a Mac": (
        {"hw/a_1_5_c.py": F, "hw/b_2_6_c.py": F, "hw/.DS_Store": "", "__MACOSX/hw/._a_1_5_c.py": ""},
        {"hw/a_1": {"c.py": F}, "hw/b_2": {"c.py": F}},
    ),
    "no code": ({"a_1_text.html": "", "b_2_6_essay.pdf": ""}, {"a_1": {}, "b_2": {}}),
    "a teacher's own names": (
        {"hw_1_2_a.py": F, "hw_1_2_b.py": F, "s-1.py": F, "s-2/c.py": F, "t/c.zip": zipped({})},
        {"hw_1_2_a.py": {".": F}, "hw_1_2_b.py": {".": F}, "s-1.py": {".": F}, "s-2": {"c.py": F}, "t": {}},
    ),
    "a teacher's own numbers": (
        {f"hw_3_{100 + number}_s.py": F for number in range(7)},
        {f"hw_3_{100 + number}_s.py": {".": F} for number in range(7)},
    ),
}


@pytest.mark.parametrize("as_zip", [True, False], ids=["zip", "folder"])
@pytest.mark.parametrize("naming", NAMINGS)
def test_files_are_sorted_by_student_and_get_their_names_back(gathered, naming, as_zip):
    files, expected = NAMINGS[naming]
    assert {name: code for name, (code, _) in gathered(files, as_zip).items()} == expected


def test_lateness_and_earlier_attempts_are_told(gathered):
    _, told = gathered(NAMINGS["canvas's attempts"][0])["a_1"]
    assert told == "It was handed in late. The latest attempt, c.py, is marked, and not c-2.py."


def test_a_name_that_is_utf8_without_saying_so(gathered):
    inner = zipped({"Zoe__.py": F}).replace(b"Zoe__", "Zoe\u0308".encode())
    assert gathered({"a.zip": inner})["a.zip"][0] == {"Zo\u00eb.py": F}


def link():
    info = zipfile.ZipInfo("c.py")
    info.external_attr = stat.S_IFLNK << 16
    return zipped({info: "../b_2/c.py"})


def locked():
    data = bytearray(zipped({"c.py": F}))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


def understated():
    """It says that it takes 10 bytes."""
    data = bytearray(zipped({"c.py": " " * 10**6}))
    at = data.index(b"PK\1\2") + 24
    data[at : at + 4] = (10).to_bytes(4, "little")
    return bytes(data)


BAD = {
    "up": (zipped({"../../../c.py": F}), "leads out"),
    "up on Windows": (zipped({"..\\..\\b_2\\d.py": F}), "leads out"),
    "absolute": (zipped({"/c.py": F}), "leads out"),
    "link": (link(), "It is a link"),
    "locked": (locked(), "password"),
    "cut short": (zipped({"c.py": F})[:40], "damaged"),
    "changed": (zipped({"c.py": F}, zipfile.ZIP_STORED).replace(F.encode(), G.encode()), "damaged"),
    "understated": (understated(), "damaged"),
    "bzip2": (zipped({"c.py": F}, zipfile.ZIP_BZIP2), "Deflate"),
    "large": (zipped({"c.py": " " * 2**21}), "only 1 MB"),
    "many": (zipped({f"{number}.txt": "" for number in range(30)}), "and 8 more. A submission may hold only 20"),
    "long list": (zipped({f"{number:0999}": "" for number in range(99)}), "too many files"),
    "deep": (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"c.py": F})})})}), "only 3 deep"),
    "deep folders": (zipped({"a/" * 40 + "c.py": F}), "only 30 deep"),
    "long name": (zipped({"c" * 300 + ".py": F}), "No file can have its name"),
    "rar": (zipped({"c.rar": ""}), "Only zip"),
    "a class": (zipped({"c_3_7_c.py": F, "d_4_8_c.py": F}), "several students"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_archive_costs_only_its_student(gathered, monkeypatch, kind):
    for limit, value in {"MOST_BYTES": 2**20, "MOST_FILES": 20, "LONGEST_LISTING": 10**5}.items():
        monkeypatch.setattr(archives, limit, value)
    data, why = BAD[kind]
    found = gathered({"a_1_5_hw.zip": data, "b_2_6_c.py": F})
    assert found["a_1"][0] == {} and why in found["a_1"][1]
    assert found["b_2"] == ({"c.py": F}, "")


def test_data_cannot_crowd_out_code(gathered, monkeypatch):
    monkeypatch.setattr(archives, "MOST_BYTES", 100)
    code, told = gathered({"a_1_5_data.txt": "x" * 100, "a_1_4_c.py": F})["a_1"]
    assert code == {"c.py": F} and "data.txt" in told


def test_a_class_past_its_limit_is_refused(gathered, monkeypatch):
    monkeypatch.setattr(gathering, "LARGEST_CLASS", 15)
    with pytest.raises(UsageError, match="Mark it in parts"):
        gathered({"a.py": F, "b.py": F})


NUMPY = "import numpy as np\n"
KEY = {"key/cell.py": RIGHT, "key/layers.py": NUMPY + LAYER, "key/course.py": COURSE}
USES_OWN = cell(f"return squash({SUM})", "from mine import squash")
CLASS = {
    "a_1_10_cell-1.py": USES_OWN,
    "a_1_11_mine-2.py": "from course import squash",
    "a_1_12_layers.zip": zipped({"layers.py": NUMPY + LAYER}),
    "b_2_13_cell.py": RIGHT,
    "b_2_14_cell-1.py": WRONG,
    "c_3_15_cell.py": cell("open(os.path.abspath(__file__ + '.txt'))", "import os"),
    "d_4_16_hw.zip": "PK",
    "e_5_17_cell.py": WRONG + "from layers import rnn_layer",
}


@pytest.fixture(scope="module")
def marked(module_workspace):
    module_workspace.write(KEY | {"class.zip": zipped(CLASS)})
    reports = ["--csv", "marks.csv", "--feedback", "notes", "--gradescope", "results.json", "--junit", "junit.xml"]
    return module_workspace.check("class.zip", "--like", "key", "--points", "rnn_layer=2.5", *reports)


def test_points_for_each_function_and_a_total(marked, module_workspace):
    rows = list(csv.DictReader(module_workspace.read("marks.csv").lstrip("\ufeff").splitlines()))
    assert [row["rnn_cell_forward"] for row in rows] == ["pass", "fail", "fail", "error", "fail"]
    assert [row["total"] for row in rows] == ["3.5", "0", "0", "0", "0"]
    assert (rows[0]["submission"], rows[0]["rnn_layer points"], rows[0]["out of"]) == ("class.zip/a_1", "2.5", "3.5")
    assert "It imports the solution" in rows[-1]["notes"]
    assert "class.zip/a_1 1 2.5 3.5/3.5" in " ".join(marked.out.split())
    assert "Points: 3.5 of 3.5" in module_workspace.read("notes/a_1.txt")
    assert [score["total"] for score in marked.report["scores"]] == [3.5, 0, 0, 0, 0]


def test_the_commonest_cause_comes_first(marked):
    first = marked.out.partition("Commonest causes, in 5 submissions\n")[2].splitlines()[0]
    assert first.split()[:3] == ["2", "rnn_cell_forward:", "`bias_hh`"]
    assert marked.report["causes"][0]["submissions"] == ["class.zip/b_2", "class.zip/e_5"]


def test_no_report_shows_a_temporary_path_and_no_file_is_left(marked, module_workspace):
    written = [module_workspace.read(name) for name in ("marks.csv", "results.json", "junit.xml", "notes/c_3.txt")]
    assert all("class.zip/c_3/cell.py.txt" in text for text in written)
    assert "rnnspec-" not in "".join([*written, marked.out, marked.err, json.dumps(marked.report)])
    assert list(module_workspace.temporary.iterdir()) == []


def test_points_that_a_teacher_changed_are_kept(marked, module_workspace):
    ours, path = module_workspace.read("marks.csv"), module_workspace.folder / "edited.csv"
    for new, is_ours in ((",0,0,0,3.5", True), (",0.5,0,0.5,3.5", False), (",0,0,1,3.5", False)):
        path.write_text(ours.replace(",0,0,0,3.5", new, 1), encoding="utf-8")
        assert ownership.may_write(path, ownership.MARKS) == is_ours


def test_a_class_s_tests_for_gradescope_say_whose_they_are(marked, module_workspace):
    tests = json.loads(module_workspace.read("results.json"))["tests"]
    assert len(tests) == 10 and tests[0]["name"] == "class.zip/a_1: rnn_cell_forward"
    assert "add --single" in marked.err


def test_gradescope_s_folder_is_one_submission(workspace):
    wrong = cell("open(os.path.abspath('<b>'))", "import os")
    files = {"submission/a.py": wrong, "submission/b.py": NUMPY + LAYER, "submission/copy.py": NUMPY + LAYER}
    workspace.write(KEY | files).check("submission", "--like", "key", "--gradescope", "results/results.json")
    results = json.loads(workspace.read("results/results.json"))
    tests = [(test["name"], test["score"], test["max_score"], test["status"]) for test in results["tests"]]
    assert tests == [("rnn_cell_forward", 0, 1, "failed"), ("rnn_layer", 1, 1, "passed")]
    assert results["score"] == 1 and results["test_output_format"] == results["output_format"] == "text"
    assert f"'{workspace.folder}/<b>'" in results["tests"][0]["output"]


def test_a_zip_as_an_ordinary_target(workspace):
    work = zipped({"src/cell.py": USES_OWN.replace(" + bias_hh", ""), "src/mine.py": COURSE, "old.zip": "PK"})
    checked = workspace.write({"work.zip": work, "bad.zip": "PK"}).check("work.zip", "bad.zip")
    assert checked.verdicts == {"work.zip/src/cell.py": "fail", "work.zip/old.zip": "error", "bad.zip": "error"}
    assert "sys.path.append('work.zip/src')" in json.dumps(checked.report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bad.zip --like key", "bad.zip: It is damaged"),
        ("bad.zip --like key --points rnn_layers=2", "Did you mean 'rnn_layer'?"),
        ("bad.zip --like helpers", "nothing in helpers was recognised"),
    ],
)
def test_what_stops_a_whole_class(workspace, refusal, words, message):
    workspace.write(KEY | {"bad.zip": "PK", "helpers/course.py": COURSE})
    assert message in refusal("check", *words.split())
