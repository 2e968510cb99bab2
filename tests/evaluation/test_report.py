import json
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from benchmarks import papers
from followspot_cli.evaluate.known import ATTRIBUTE_NAMES
from tests.evaluation.footage import FRAMES, TRUTH, write_boxes, write_pair

MARKUP = '<img src=x onerror="document.title=1">$x^$'


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path, evaluate, page):
    for name, shift_px in (("a", 8), (MARKUP, 0), ("z", 16)):
        write_pair(tmp_path / "clips", name)
        write_boxes(tmp_path / f"run/{name}.txt", TRUTH + (shift_px, 0, 0, 0))  # noqa: RUF005
    attributes = {"a": {"attributes": [*list(ATTRIBUTE_NAMES)[:11], MARKUP]}}
    (tmp_path / "clips/sources.json").write_text(json.dumps(attributes))
    options = ("-t", "walsa", "--results", f"<b>$\\x$={tmp_path}/run", "--json")
    ended = evaluate(tmp_path / "clips", *options, "--report", tmp_path / "report")
    assert json.loads((tmp_path / "report/report.json").read_text()) == ended.json

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (tmp_path / "report/report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [address]
    drawn = page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)")
    assert drawn == [True] * (2 + 12 + 1)
    assert f"{ended.json['trackers']['walsa']['auc']:.3f}" in page.inner_text("#means")

    page.select_option("#figure", "center_error_px")
    page.locator("#clips").get_by_role("button", name="<b>").click()
    rows = [row.split("\t") for row in page.locator("#clips tbody tr").all_inner_texts()]
    assert [(row[0], row[3]) for row in rows] == [(MARKUP, "0.0"), ("a", "7.3"), ("z", "14.7")]


def test_winners_failures_and_shares_show_at_a_glance_on_a_phone(tmp_path, evaluate, page):
    for name, shifts_px in {"a": (0, 8), "b": (16, 4), "c": (2, 150)}.items():
        write_pair(tmp_path / "clips", name)
        for run, shift_px in zip(("steady", "shaky"), shifts_px, strict=True):
            write_boxes(tmp_path / f"{run}/{name}.txt", TRUTH + (shift_px, 0, 0, 0))  # noqa: RUF005
    runs = [f"--results={run}={tmp_path / run}" for run in ("shaky", "steady")]
    evaluate(tmp_path / "clips", *runs, "--report", tmp_path / "report")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report/report.html").as_uri())

    def marked(kind):
        cells = page.locator(f"#clips td.{kind}")
        return cells.evaluate_all("(cells) => cells.map((cell) => cell.dataset.title)")

    assert page.locator("#means th:has(.winner) .name").all_inner_texts() == ["steady"]
    assert (marked("best"), marked("failed")) == (["steady", "shaky", "steady"], ["shaky"])
    page.select_option("#figure", "center_error_px")
    assert marked("best") == ["steady", "shaky", "steady"]
    fits = "(cards) => cards.every((card) => card.scrollWidth <= card.clientWidth)"
    assert page.locator("html, .card").evaluate_all(fits)

    cell = page.locator("#clips td[data-auc]").first
    cell.evaluate("(cell) => (cell.dataset.false_alarms = '25.0%')")
    page.select_option("#figure", "false_alarms")
    assert cell.evaluate("(cell) => cell.style.getPropertyValue('--fill')") == "0.25"


def test_the_papers_experiments_run_with_grey_clips_left_out_of_wdds(tmp_path, capsys):
    write_pair(tmp_path, "colour")
    write_pair(tmp_path, "grey", [frame[..., [0, 0, 0]] for frame in FRAMES])
    papers.main([str(tmp_path), "--max-frames", "2", "--jobs", "1"])
    printed = capsys.readouterr().out
    assert "its ablations (2 clips)" in printed and "WDD's features (1 colour clips)" in printed
    for experiment in papers.experiments("default").values():
        for title, _, published in experiment.rows:
            assert f"| {title} | {published} | 0." in printed


@pytest.mark.parametrize(
    ("gains", "word"),
    [
        ([1, 2] * 5, "holds"),
        ([-1, -2] * 5, "fails"),
        ([-2, 3] * 5, "not shown"),
        ([1], "too few clips"),
    ],
)
def test_a_claim_holds_only_beyond_chance(gains, word):
    assert papers.verdict(gains)[2] == word
