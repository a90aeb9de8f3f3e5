"""Parquet files as Hugging Face's `datasets` writes them."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from l2w_lib import InputError, read_reviews

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
TEXTS = ["It broke", "Works well", "Too loud", "A fine mug"]
CLASSES = {"_type": "ClassLabel", "names": ["bad", "good"]}


@pytest.fixture
def read(tmp_path):
    def read(columns, features, **options):
        table = pa.table({"text": TEXTS} | columns)
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "data")
        return read_reviews(tmp_path / "data", **options)

    return read


@pytest.mark.parametrize(("name", "code"), [("named_classes", 1), ("named_classes_reversed", 0)])
def test_codes_stay_the_labels_and_their_names_come_beside_them(name, code):
    reading = read_reviews(INPUTS / "pairs" / f"{name}.parquet")
    assert set(reading.frame.label[reading.frame.text.str.endswith("fine")]) == {code}
    assert reading.class_names == {code: "positive", 1 - code: "negative"}
    assert reading.summary()["class_names"][str(code)] == "positive"
    assert f"{code} is 'positive'" in reading.describe()


def test_files_that_name_no_classes(read):
    assert read_reviews(INPUTS / "clean.csv").class_names == {}
    for feature in {"names": ["0", "1"]}, {"num_classes": 2, "names": None}, {"_type": "Value"}:
        reading = read({"label": [0, 1, 0, 1]}, {"label": CLASSES | feature})
        assert reading.class_names == {} and not reading.warnings()


@pytest.mark.parametrize(
    ("values", "feature"),
    [
        ([[0], [1], [0], [1]], {"_type": "Sequence", "feature": CLASSES}),
        ([[0], [1], [0], [1]], {"_type": "List", "feature": CLASSES}),
        ([[0], [1], [0], [1]], [CLASSES]),
        ([{"gold": code} for code in (0, 1, 0, 1)], {"gold": CLASSES}),
    ],
)
def test_names_inside_a_list_or_a_nested_field(read, values, feature):
    assert read({"label": values}, {"label": feature}).class_names == {0: "bad", 1: "good"}


def test_minus_one_is_no_label_only_in_a_column_of_classes(read):
    reading = read({"label": [0, 1, -1, None]}, {"label": CLASSES})
    assert list(reading.frame.label) == [0, 1] and reading.summary()["skipped"] == 2
    assert list(read({"label": [-1, 1, -1, 1]}, {"label": {"_type": "Value"}}).frame.label) == [-1, 1, -1, 1]
    with pytest.raises(InputError, match="test split"):
        read({"label": [-1] * 4}, {"label": CLASSES})


def test_a_column_of_classes_is_the_label_whatever_its_name(read):
    columns, features = {"shop": [7, 7, 8, 8], "mood": [0, 1, 0, 1]}, {"mood": CLASSES}
    assert read(columns, features).class_names == {0: "bad", 1: "good"}
    assert read(columns, features, label_column="shop").class_names == {}


def test_ratings_come_from_the_names_and_not_from_their_codes(read):
    stars = CLASSES | {"names": ["1 star", "2 star", "3 stars", "4 stars", "5 stars"]}
    reading = read({"stars": [0, 3, 2, 4]}, {"stars": stars})
    assert list(reading.frame.label) == ["negative", "positive", "positive"] and reading.class_names == {}


def test_damaged_metadata_is_a_doubt(read):
    reading = read({"label": [0, 1, 0, 1]}, {"label": 7})
    assert list(reading.frame.label) == [0, 1, 0, 1] and "metadata" in reading.warnings()[0]
