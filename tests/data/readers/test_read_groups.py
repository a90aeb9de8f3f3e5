"""One file that holds several domains."""

import pandas as pd
import pytest

from l2w_lib import InputError, read_reviews

FRAME = pd.DataFrame(
    {
        "Domain": ["mugs", " MUGS", "7", "", "7"],
        "words": ["Keeps tea hot", "It broke", "A fine read", "No home", "Dull from page one"],
        "verdict": [1, 0, 1, 1, 0],
    }
)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
}


@pytest.mark.parametrize("format", WRITERS)
def test_the_group_column_becomes_the_domain(tmp_path, format):
    WRITERS[format](path := tmp_path / f"corpus.{format}")
    reading = read_reviews(path, group_column="domain")
    assert reading.frame.to_dict("list") == {
        "text": ["Keeps tea hot", "It broke", "A fine read", "Dull from page one"],
        "label": [1, 0, 1, 0],
        "domain": ["mugs", "mugs", "7", "7"],
    }
    assert [row["reason"] for row in reading.summary()["skipped_rows"]] == ["no domain"]


def test_domains_stay_with_their_rows_when_ratings_are_skipped(tmp_path):
    (tmp_path / "data").write_text("text,stars,shop\na,1,x\nb,3,y\nc,5,z\n")
    frame = read_reviews(tmp_path / "data", group_column="shop").frame
    assert frame.to_dict("list") == {"text": ["a", "c"], "label": ["negative", "positive"], "domain": ["x", "z"]}


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("text,label\na,1\nb,0\n", {}, "column named 'domain'.*'text', 'label'"),
        ("text,domain\na,x\nb,y\n", {}, "no column looks like the label"),
        ("text,domain\na,x\nb,y\n", {"label_column": "domain"}, "holds the domains"),
    ],
)
def test_the_group_column_is_needed_and_is_never_the_label(tmp_path, content, options, words):
    (tmp_path / "data").write_text(content)
    with pytest.raises(InputError, match=words):
        read_reviews(tmp_path / "data", group_column="domain", **options)
