"""The surname classifier in examples/."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))

import surname_lists
import surnames


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def split():
    return surnames.hold_out(surname_lists.faker_names())


@pytest.fixture(scope="module")
def classifier(split):
    return surnames.train(split[0], steps=60)


def write(folder, files):
    for category, content in files.items():
        (folder / f"{category}.txt").write_bytes(content)
    return str(folder)


def test_a_short_training_beats_chance_several_times_over(classifier, split):
    assert surnames.balanced_accuracy(classifier, split[1]) > 4 / len(classifier.categories)


def test_no_held_out_name_is_trained_on_in_any_category(split):
    training, held_out = ({name for group in names.values() for name in group} for names in split)
    assert not training & held_out
    assert 0.17 < len(held_out) / len(training | held_out) < 0.23


def test_accuracy_weighs_categories_equally(classifier):
    guess = classifier.predict_hidden("Rossi")[-1].category
    other = next(category for category in classifier.categories if category != guess)
    assert surnames.balanced_accuracy(classifier, {guess: ["rossi"] * 9, other: ["rossi"]}) == 0.5


def test_each_name_starts_from_a_zero_state(classifier):
    whole, prefix = classifier.predict_hidden("Khalid"), classifier.predict_hidden("KHÁ")
    assert [p.prefix for p in whole] == ["K", "Kh", "Kha", "Khal", "Khali", "Khalid"]
    assert {p.hidden.shape for p in whole} == {(128,)}
    np.testing.assert_array_equal(prefix[-1].hidden, whole[2].hidden)


def test_a_padded_batch_scores_each_name_at_its_last_letter(classifier):
    names = ["li", "khalid", "abatantuono"]
    alone = [classifier.predict_hidden(name)[-1].probability for name in names]
    assert classifier.score(names).exp().amax(dim=1).tolist() == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("implementation", ["pure", "numpy"])
def test_the_implementations_agree_on_the_trained_weights(classifier, implementation):
    for name in ("Khalid", "Virtanen"):
        pairs = zip(classifier.predict_hidden(name, implementation), classifier.predict_hidden(name), strict=True)
        for ours, theirs in pairs:
            assert ours.category == theirs.category
            np.testing.assert_allclose(ours.hidden, theirs.hidden, atol=1e-10)


@pytest.mark.parametrize("name", ["", " ", "王"])
def test_a_name_needs_a_known_letter(classifier, name):
    with pytest.raises(ValueError, match="no letter of"):
        classifier.predict_hidden(name)


def test_accents_capitals_blank_lines_and_a_bom_do_no_harm(tmp_path):
    write(tmp_path, {"Irish": "\ufeffO'Néill\r\n\r\n ONEILL \n".encode(), "Polish": "Wałęsa\nwalesa".encode()})
    assert surname_lists.folder_names(tmp_path) == {"Irish": ["oneill"], "Polish": ["walesa"]}


def test_the_command_prints_the_table_and_draws_the_heat_map(tmp_path, capsys):
    folder = write(tmp_path, {"A": b"abe\nada\nali\namy\nana\nava", "K": b"kai\nkay\nken\nkim\nkit\nkhan"})
    surnames.main(["--data", folder, "--steps", "3", "--heat-map", str(tmp_path / "map.png")])
    out, err = capsys.readouterr()
    assert "(chance: 50.0%)" in out and "| Khalid |" in out and "Training" in err
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, [" "], "the name is empty"),
        ({}, ["--steps", "0"], "at least 1"),
        ({}, [], "two or more categories, but has 0"),
        ({}, ["--data", __file__], "is not a folder"),
        ({"A": b"abe", "B": b"\n\n"}, [], "B.txt holds no names"),
        ({"A": b"abe", "B": b"M\xfcller"}, [], "B.txt is not UTF-8"),
    ],
)
def test_bad_input_gets_a_clear_error(tmp_path, capsys, files, arguments, message):
    with pytest.raises(SystemExit) as stop:
        surnames.main(["--data", write(tmp_path, files), *arguments])
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


def test_a_category_needs_a_name_to_train_on(split):
    with pytest.raises(ValueError, match="too few names in Irish"):
        surnames.hold_out({"Irish": split[1]["Irish"]})
