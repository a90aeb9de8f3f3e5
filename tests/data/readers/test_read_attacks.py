from pathlib import Path

import pytest

from l2w_lib import InputError
from l2w_tools.readers import read_attacks

ROWS = [["a good film", "a g00d film", "1"], ["a bad film", "a b4d film", "0"], ["fine, truly", "fnie, truly", "1"]]
EXPECTED = {"text": [row[1] for row in ROWS], "label": [1, 0, 1], "original": [row[0] for row in ROWS]}


def read(folder, content, name="attacks.csv"):
    (folder / name).write_text(content, encoding="utf-8")
    return read_attacks(str(folder / name), {}).frame.to_dict("list")


def lines(header, separator=",", rows=ROWS):
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in [header, *rows])


@pytest.mark.parametrize(
    "content",
    [
        lines(["original", "adversarial", "label"]),
        lines(["Original", " ADVERSARIAL", "Label"], ";"),
        lines(["original", "adversarial", "label"], "\t").replace("\n", "\n\n"),
        "Attacks of May\n\n" + lines(["original", "adversarial", "label"]),
    ],
)
def test_a_file_as_it_is_really_saved(content, tmp_path):
    assert read(tmp_path, content) == EXPECTED


def test_textattacks_log_loses_its_marks(tmp_path):
    header = ["original_text", "perturbed_text", "original_output", "ground_truth_output", "result_type"]
    rows = [["a [[good]] film", "a [[g00d]] film", "0.0", "1.0", "Successful"], ["bad", "bad", "1", "0.0", "Skipped"]]
    expected = {"text": ["a g00d film", "bad"], "label": [1, 0], "original": ["a good film", "bad"]}
    assert read(tmp_path, lines(header, rows=rows)) == expected


def test_one_class_and_no_originals_are_enough(tmp_path):
    assert read(tmp_path, "adversarial,label\nw1n [[n0w]],spam\n") == {"text": ["w1n [[n0w]]"], "label": ["spam"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\ngood,1\nbad,0\n", "no column 'adversarial'"),
        ("adversarial,original\ng00d,good\nb4d,bad\n", "no column 'label'"),
        ("adversarial,label,original\ng00d,1,good\nb4d,0,\n", "has no original text"),
        ("adversarial,perturbed_text,label\ng00d,g0od,1\n", "2 columns that could be"),
    ],
)
def test_what_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


MARKS = {"file": "[[{}]]", "html": "<font color = red>{}</font>", "ansi": "\x1b[38:5:208m{}\x1b[0m", "plain": "{}"}
LOG = ["original_text", "perturbed_text", "ground_truth_output"]


@pytest.mark.parametrize("line_break", ["<SPLIT>", ">>>>"])
@pytest.mark.parametrize("style", MARKS)
def test_every_style_of_textattacks_marking(style, line_break, tmp_path):
    row = [f"Note: a [{MARKS[style].format(word)}] film{line_break}<b>see</b> it" for word in ("good", "g00d")]
    found = read(tmp_path, lines(LOG, rows=[[*row, "1"]]))
    assert found["original"] == ["Note: a [good] film\n<b>see</b> it"]
    assert found["text"] == ["Note: a [g00d] film\n<b>see</b> it"]


@pytest.mark.parametrize("style", MARKS)
def test_a_log_of_text_pairs_is_refused(style, tmp_path):
    first, second = (MARKS[style].format(MARKS[style].format(name)) for name in ("Question1", "Question2"))
    text = f"{first}: Is it {MARKS[style].format('hot')}?<SPLIT>{second}: Is it warm?"
    with pytest.raises(InputError, match="text pairs .'Question1', 'Question2'"):
        read(tmp_path, lines(LOG, rows=[[text, text, "1"]] * 2))


def test_the_sample_of_text_pairs_is_refused():
    with pytest.raises(InputError, match="text pairs"):
        read_attacks(str(Path(__file__).parents[2] / "fixtures/inputs/textattack_pairs.csv"), {})


def test_what_looks_like_another_style_in_one_text_hides_no_mark(tmp_path):
    rows = [["\x1b[1m[[good]]", "\x1b[1m[[g00d]]", "1"], ["[[bad]]", "[[b4d]]", "0"]]
    assert read(tmp_path, lines(LOG, rows=rows))["text"] == ["\x1b[1mg00d", "b4d"]
