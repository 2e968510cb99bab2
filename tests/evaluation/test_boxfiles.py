import numpy as np
import pytest

from followspot_cli.evaluate.boxfiles import DataError, read_boxes

CLEAN = "10.5,20,30,40\nNaN,NaN,NaN,NaN\n-2,4,6,8\n"
EXPECTED = [[10.5, 20, 30, 40], [np.nan] * 4, [-2, 4, 6, 8]]


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "truth.txt"
    path.write_bytes(text.encode(encoding))
    return read_boxes(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t", 3),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        "\ufeff" + CLEAN,
        CLEAN + "\n \n,,,\n",
        CLEAN.rstrip(),
        "x,y,width,height\n" + CLEAN,
        CLEAN.replace("10.5,20", '"10.5","2.0e+01"'),
        CLEAN.replace("NaN,NaN,NaN,NaN", "0,0,0,0"),
        CLEAN.replace("NaN,NaN,NaN,NaN", "-1,-1,-1,-1"),
        CLEAN.replace("NaN,NaN,NaN,NaN", "nan"),
        "10.5,20,40.5,20,40.5,60,10.5,60\n" + "nan," * 8 + "\n1,4,4,8,1,12,-2,8\n",
        "10.5,20,30,40\n0\nm-2,4,6,8,1,46,1\n",
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text), EXPECTED)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "blank"),
        ("1,2,3", "found 3"),
        ("7,1,2,3,4", "found 5"),
        ("1,2,three,4", "'three' is not a number"),
        ("1,2,,4", "is not a number"),
        ("1,2,inf,4", "must lie within"),
        ("2", "restart"),
        # Split on every separator, these two would pass for polygons.
        ("1,5\t2,5\t3,5\t4,5", "decimal mark"),
        ('"1,5","2,5","3,5","4,5"', "decimal mark"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(DataError, match=rf"truth\.txt, line 2: .*{cause}"):
        read(tmp_path, f"1,2,30,40\n{line}\n1,2,30,40\n")


@pytest.mark.parametrize(
    ("text", "encoding", "cause"), [(CLEAN, "utf-16", "UTF-8"), ("\n", "utf-8", "empty")]
)
def test_an_unreadable_file_is_named(tmp_path, text, encoding, cause):
    with pytest.raises(DataError, match=rf"truth\.txt .*{cause}"):
        read(tmp_path, text, encoding)
