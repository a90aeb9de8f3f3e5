"""A guess that spoils the data is refused, with the option that settles it."""

from pathlib import Path

import pytest

from l2w_lib import InputError, InputWarning, load_reviews

AT_SEPARATED = Path(__file__).parents[2] / "fixtures/inputs/at_separated.txt"


def test_commas_in_the_texts_do_not_pass_for_the_separator():
    with pytest.raises(InputError, match="--separator"):
        load_reviews(AT_SEPARATED)
    counts = load_reviews(AT_SEPARATED, separator="@").label.value_counts()
    assert counts.to_dict() == {"neutral": 10, "positive": 6, "negative": 4}


def test_labels_that_are_mostly_unique_are_refused(tmp_path):
    path = tmp_path / "reviews.txt"
    path.write_text("".join(f"Sales at plant {row} rose a lot this year , by {max(row, 5)} @up\n" for row in range(20)))
    with pytest.raises(InputError, match="label of their own.*--separator"):
        load_reviews(path)


def labeled(folder, labels):
    (folder / "a.csv").write_text("text,label\n" + "".join(f"text {at},{one}\n" for at, one in enumerate(labels)))
    return folder / "a.csv"


def test_a_stray_word_among_numbers_is_no_class(tmp_path):
    with pytest.warns(InputWarning, match="line 12: no label .'unsure' is a stray word"):
        assert load_reviews(labeled(tmp_path, [0, 1] * 5 + ["unsure"])).label.tolist() == [0, 1] * 5


def test_a_common_word_among_numbers_is_a_class(tmp_path):
    assert set(load_reviews(labeled(tmp_path, [0, 1] * 20 + ["other"] * 5)).label) == {"0", "1", "other"}
