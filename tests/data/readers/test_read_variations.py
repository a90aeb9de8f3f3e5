"""Text files as people save and type them."""

import pytest

from l2w_lib import read_reviews

ROWS = [("The café is good.", 1), ("It broke at once.", 0), ("Works well.", 1), ("Far too loud.", 0)]
BODY = "".join(f"{text},{label}\n" for text, label in ROWS)
CSV = "text,label\n" + BODY


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "reviews.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_reviews(path, **options)

    return read


def pairs(reading):
    return list(zip(reading.frame.text, reading.frame.label, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert pairs(read(CSV.encode(encoding))) == ROWS


@pytest.mark.parametrize(
    ("encoding", "good", "bad"),
    [
        ("cp1251", "Очень хорошая кружка, пользуюсь ей каждый день", "Сломалась на второй день, никому не советую"),
        ("cp932", "とても良い商品です。毎日使っています。", "二日目に壊れました。おすすめしません。"),
        ("gb18030", "这个杯子非常好，我每天都在用。", "第二天就坏了，不推荐购买。"),
        ("cp949", "정말 좋은 제품입니다. 매일 사용하고 있어요.", "둘째 날에 고장났어요. 추천하지 않습니다."),
        ("cp1253", "Πολύ καλή κούπα, τη χρησιμοποιώ κάθε μέρα", "Έσπασε τη δεύτερη μέρα, δεν τη συνιστώ"),
    ],
)
def test_other_scripts_are_detected_with_a_warning(read, encoding, good, bad):
    reading = read((f"1\t{good}\n0\t{bad}\n" * 3).encode(encoding))
    assert pairs(reading)[:2] == [(good, 1), (bad, 0)]
    assert "--encoding" in reading.warnings()[0]


def test_a_file_in_two_encodings_is_read_with_a_warning(read):
    reading = read((CSV + "So “good”.,1\n").encode() + "Très bien.,1\n".encode("cp1252"))
    assert list(reading.frame.label) == [1, 0, 1, 0, 1, 1]
    assert pairs(reading)[1:4] == ROWS[1:]
    assert "--encoding" in reading.warnings()[0]


@pytest.mark.parametrize("text", ["It’s fine", "£20", "naïve", "schön übel müde", "Ótimo não é ação", "Well…"])
@pytest.mark.parametrize("copies", [1, 300])
def test_a_few_western_letters_are_not_taken_for_another_script(read, text, copies):
    reading = read(("text,label\n" + "Works well.,1\nFar too loud.,0\n" * copies + f"{text},1\n").encode("cp1252"))
    assert pairs(reading)[-1] == (text, 1)
    assert reading.summary()["encoding"] == "cp1252" and "--encoding" in reading.warnings()[0]


@pytest.mark.parametrize("text", ["👍👍!!!>>>é<<<", "फिल्म", "良é良é", "# coding: cp1251 é"])
def test_utf8_is_utf8_however_odd_its_text(read, text):
    reading = read(f"text,label\n{text},1\n{text}?,0\n")
    assert pairs(reading) == [(text, 1), (text + "?", 0)] and not reading.warnings()


def test_encoding_option(read):
    reading = read(CSV.encode("mac_roman"), encoding="mac_roman")
    assert pairs(reading) == ROWS and not reading.warnings()


SAME = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "declared separator": "sep=;\n" + CSV.replace(",", ";"),
    "space after the separator": CSV.replace(",", ", "),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "doubled cr": CSV.replace("\n", "\r\r\n"),
    "no last newline": CSV.strip(),
    "blank rows": "\n" + CSV.replace("\n", "\n,\n  \n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "header in capitals": " TEXT , Label \n" + BODY,
    "camel case": "reviewText,goldLabel\n" + BODY,
    "title": "Kitchen reviews\n\n" + CSV,
    "title with a comma": "Reviews, May 2024\n" + CSV,
    "metadata": "Exported,2024-05-01\nRows,4\n\n" + CSV,
    "no header": BODY,
    "decimal points": CSV.replace("1\n", "1.0\n"),
    "decimal commas": CSV.replace(",", ";").replace("1\n", "1,0\n").replace(";0\n", ";0,0\n"),
    "exponents": CSV.replace("1\n", "1E+00\n"),
    "row numbers as R writes them": "text,label\n" + "".join(f"{n},{t},{y}\n" for n, (t, y) in enumerate(ROWS, 1)),
}


@pytest.mark.parametrize("name", SAME)
def test_same_rows_without_a_warning(read, name):
    reading = read(SAME[name])
    assert pairs(reading) == ROWS and not reading.warnings()


@pytest.mark.parametrize("header", ["Meinung,Urteil", "0,1"])
def test_an_unfamiliar_header_is_a_doubt_that_the_option_settles(read, header):
    reading = read(f"{header}\n{BODY}")
    assert pairs(reading) == ROWS and "--header" in reading.warnings()[0]
    assert not read(f"{header}\n{BODY}", header=True).warnings()
    as_data = read(f"{header}\n{BODY}", header=False).summary()
    assert (as_data["header"], as_data["rows"] + as_data["skipped"]) == (None, 5)  # a word among numbers is no label


def test_header_by_line_number(read):
    assert pairs(read("text,label\nold,table\nA,B\n" + BODY, header=3)) == ROWS


@pytest.mark.parametrize("text", ["Review", "text", "Great", "NA"])
def test_a_one_word_first_row_is_not_a_header(read, text):
    assert pairs(read(f"{text},1\n{BODY}")) == [(text, 1), *ROWS]


def test_a_short_first_text_that_mentions_a_review_is_not_a_header(read):
    assert read("My first review,good\nIt broke,bad\nFine,good\nLoud,bad\n").summary()["rows"] == 4


def test_a_loosely_named_label_beside_a_rating_is_a_doubt(read):
    assert "'Rating'" in read("Text,Rating,Class Name\na,1,mugs\nb,5,pans\nc,5,mugs\nd,1,pans\n").warnings()[0]


def test_a_class_named_like_its_column(read):
    assert read("text,spam\nBuy now,spam\nHello,ham\nWin big,spam\nLunch?,ham\n").summary()["rows"] == 4


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_clean_file_is_taken_as_it_parses_with_a_word_on_stray_quotes(read, separator):
    content = (CSV + '"Never again,0\nIt is fine.,1\nOnly 5",0\n').replace(",", separator)
    whole = [*ROWS, ("Never again,0\nIt is fine.,1\nOnly 5".replace(",", separator), 0)]
    assert pairs(read(content)) == whole
    assert "line 6" in read(content).warnings()[0] and "--quotes" in read(content).warnings()[0]
    assert pairs(read(content, quotes=True)) == whole and not read(content, quotes=True).warnings()
    assert pairs(read(content, quotes=False)) == [*ROWS, ('"Never again', 0), ("It is fine.", 1), ('Only 5"', 0)]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("stray", ['A 9" pan', '"Great" he said'])
def test_among_stray_quotes_two_do_not_swallow_the_rows_between(read, separator, stray):
    content = f'{CSV}{stray},1\n"Never again,0\nIt is fine.,1\nOnly 5",0\n'.replace(",", separator)
    assert pairs(read(content)) == [*ROWS, (stray, 1), ('"Never again', 0), ("It is fine.", 1), ('Only 5"', 0)]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_an_ordinary_text_of_several_lines_is_no_doubt_and_survives_a_stray_quote(read, separator):
    text = f"One{separator} two\nthree{separator} four"
    content = CSV.replace(",", separator) + f'"{text}"{separator}1\n'
    assert pairs(read(content)) == [*ROWS, (text, 1)] and not read(content).warnings()
    assert pairs(read(content + f'"Oh{separator}0\n')) == [*ROWS, (text, 1), ('"Oh', 0)]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ('"Great" he said', '"Great" he said'),
        ('"Loud, slow" ', "Loud, slow"),
        (r'"A \"good\" mug, truly"', 'A "good" mug, truly'),
        ('"One, two\nthree, four"', "One, two\nthree, four"),
        ("form\x0cfeed\u2028here", "form\x0cfeed\u2028here"),
        ("long " * 40_000, "long " * 40_000),
    ],
    ids=range(6),
)
def test_quoting_habits(read, written, text):
    assert pairs(read(f"{CSV}{written},1\n")) == [*ROWS, (text, 1)]


def test_unquoted_tsv_keeps_its_quotes(read):
    assert list(read('1\t"wow"\n0\ta "bad" one\n1\tfine\n').frame.text) == ['"wow"', 'a "bad" one', "fine"]


def test_every_dropped_row_is_counted_with_its_line(read):
    summary = read(CSV + '"Two\nlines",1\n,1\nFine,\nOdd,n/a\nLoud, slow,0\ntext,label\n#NAME?,0\nTotal,3\n').summary()
    assert summary["rows"] == 5
    assert [row["line"] for row in summary["skipped_rows"]] == list(range(8, 15))


@pytest.mark.parametrize("label", ["inf", "-Infinity", "NaN"])
def test_a_number_that_is_not_finite_is_no_label(read, label):
    reading = read(f"{CSV}Odd one.,{label}\n")
    assert pairs(reading) == ROWS and "line 6: no label" in reading.warnings()[0]


def test_repeats_are_kept_and_counted(read):
    summary = read(CSV + "Works well.,1\nFar too loud.,1\n").summary()
    assert (summary["rows"], summary["duplicates"], summary["conflicts"]) == (6, 2, 1)


def test_label_spellings_are_merged(read):
    reading = read("text,label\na,POS\nb,Positive \nc,negative.\nd,Negative\n")
    assert list(reading.frame.label) == ["positive", "positive", "negative", "negative"]


def test_a_lone_label_is_a_doubt(read):
    assert "'unsure'" in read(CSV + "Hm.,unsure\n").warnings()[0]


def test_a_missing_text_column_is_a_doubt(read):
    assert "--text-column" in read("product,label\n" + "mug,1\nmug,0\n" * 3).warnings()[0]


def test_only_a_rating_column_becomes_positive_and_negative(read):
    body = "a,1\nb,2\nc,4\nd,5\n"
    assert list(read("text,Stars\n" + body).frame.label) == ["negative", "negative", "positive", "positive"]
    assert list(read("text,label\n" + body, ratings=5).frame.label) == ["negative", "negative", "positive", "positive"]
    for reading in (
        read("text,label\n" + body),
        read("text,score\n" + body),
        read("text,rating\n" + body, ratings="keep"),
    ):
        assert list(reading.frame.label) == [1, 2, 4, 5]


@pytest.mark.parametrize(
    ("low", "high"), [("1 star", "5 stars"), ("2/5", "4.0 out of 5 stars"), ("1,5", "4,5"), ("★☆", "★★★★"), ("4", "8")]
)
def test_ways_to_write_a_rating(read, low, high):
    assert list(read(f"text;rating\na;{low}\nb;{high}\n").frame.label) == ["negative", "positive"]


def test_a_rating_that_is_already_binary_is_kept(read):
    assert pairs(read("text,rating\n" + BODY)) == ROWS
