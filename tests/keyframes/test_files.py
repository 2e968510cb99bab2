import pytest

from followspot import Box, Status
from followspot.exports import ExportFrame, ExportTarget, export_bytes
from followspot.keyframes import Keyframe, Origin, Point, files

SIZE_WH = 1920, 1080
HEADER = "frame,target,x,y,w,h\n"
BOX = Box(1200.5, 20, 30, 40)
CLEAN = f"{HEADER}5,0,1200.5,20,30,40\n9,0,,,,\n"


def read(text):
    return files.read_keyframes(text if isinstance(text, bytes) else text.encode(), SIZE_WH)


def track(*boxes, attributes='id="3" label="car"'):
    corners = 'xtl="10" ytl="20" xbr="50" ybr="40"'
    inner = "".join(f"<box {box} {corners}/>" for box in boxes)
    return f"<annotations><track {attributes}>{inner}</track></annotations>"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.removeprefix(HEADER),
        "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;;;;\r\n",
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'My boxes,,\n\n"Target", X ,Y,W,H,Frame,note\n'
        '0,NaN,NaN,NaN,NaN,9\n0,"1200,5",20,30,40,5.0,ok',
        "frame,target,x,y,w,h,status\n5,0,1.2005E+03,20,30,40,\n9,0,1,2,3,4,absent\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(text).keyframes == {0: [Keyframe(5, BOX), Keyframe(9, None)]}


def test_our_own_csv_gives_back_all_but_its_guesses():
    points = [
        Point(0, BOX, 1, Status.TRACKING, Origin.KEYFRAME),
        Point(1, BOX, 0.9, Status.TRACKING),
        Point(2, BOX, 0.1, Status.OCCLUDED, Origin.INTERPOLATED),
        Point(3, BOX, 0.0, Status.LOST),
        Point(4, Box(0, 0, 2, 40), 0.9, Status.TRACKING),
        Point.absent(5),
    ]
    frames = [ExportFrame(p.frame, None, SIZE_WH, [ExportTarget(7, "=a, b", p)]) for p in points]
    content = read(export_bytes("csv", frames))
    assert content.keyframes == {7: [Keyframe(0, BOX), Keyframe(1, BOX), Keyframe(5, None)]}
    assert content.labels == {7: "=a, b"}
    assert [warning[-1] for warning in content.warnings] == ["2", "1"]
    assert read(export_bytes("cvat", frames[:2])).labels == content.labels


def test_cvat_gives_its_keyframes_and_stays_outside_until_the_next():
    boxes = 'frame="2" keyframe="1"', 'frame="3" keyframe="0"', 'frame="5" outside="1"'
    content = read(track(*boxes, 'frame="9" rotation="90"'))
    first, gone, still_gone, turned = content.keyframes[3]
    assert (first, gone, still_gone) == ((2, (10, 20, 40, 20)), (5, None), (8, None))
    assert turned.box == pytest.approx((20, 10, 20, 40))
    assert content.labels == {3: "car"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("1,1,10,20,30,40,1,-1,-1,-1\n", "no header"),
        (HEADER, "no box"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (HEADER + "5,0,10,5,20,30,40", "line 2: it has more cells"),
        (HEADER + "5,0,10", "line 2: it has too few"),
        (HEADER + '5,0,"1,200",20,30,40', "line 2: x is '1,200'"),
        ("frame;target;x;y;w;h\n5;0;1.200;20;30;40", "line 2: x is '1.200'"),
        ("frame;target;x;y;w;h\n1.000;0;10;20;30;40", "line 2: the frame is '1.000'"),
        (HEADER + "-1,0,10,20,30,40", "from 0"),
        (HEADER + "5,0,10,,30,40", "y is ''"),
        (HEADER + "5,0,.1,.2,.3,.4", "normalised"),
        (HEADER + "5,0,10,20,2,40", "too small"),
        (HEADER + "5,0,2000,20,30,40", "wholly outside"),
        (CLEAN + "5,0,10,20,30,40", "line 4: target 0 has another keyframe on frame 5"),
        ("<annotations><image/></annotations>", "no tracks"),
        ("<annotations>", "not sound XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities"),
        (track('frame="x"'), "track 3: its frame is 'x'"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_file_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="limit"):
        read(CLEAN)
