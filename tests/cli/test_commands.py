import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from followspot_cli import console
from tests.client.media import BOX, BOX_TEXT, read_with_opencv
from tests.programs import find_program, wait_until

FOLLOWSPOT = [sys.executable, "-m", "followspot_cli"]


@pytest.fixture
def opened_url(tmp_path, monkeypatch):
    """Sets up a browser that only notes its address, and gives a way to wait for that."""
    browser, noted = tmp_path / "browser", tmp_path / "url"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{noted}.part" && mv "{noted}.part" "{noted}"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))

    def wait():
        wait_until(noted.exists, timeout_s=200)
        return noted.read_text().strip()

    return wait


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from followspot_cli.main import run\n"
        "for name in 'demo track stream serve eval trax'.split(): run([name, '--help'])\n"
        "run(['--help']); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "--box X,Y,W,H" in done.stdout.replace("<", "").replace(">", "")
    heavy = {"numpy", "cv2", "av", "numba", "fastapi", "httpx", "followspot"}
    assert not heavy & set(done.stderr.split())


def test_a_long_wait_is_explained(monkeypatch, capfd):
    with console.explained_if_slow("quick"):
        pass
    monkeypatch.setattr(console, "_PATIENCE_S", 0)
    with console.explained_if_slow("compiling"):
        wait_until(lambda: capfd.readouterr().err == "compiling\n")


def test_a_closed_pipe_ends_the_command_quietly(video):
    command = [*FOLLOWSPOT, "track", video, "--box", BOX_TEXT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"rror" not in process.stderr.read()


def test_the_demo_ends_by_itself_and_finds_the_balloon_again(cli, monkeypatch):
    monkeypatch.setenv("FOLLOWSPOT_API_KEYS", "k" * 32)
    code, output, _ = cli("demo", "--render", "demo.mp4")
    runs = re.findall(r"frames +\d+ to +\d+ +(\w+) +(\d+)%", output)
    assert code == 0
    assert runs[0][0] == runs[-1][0] == "tracking" and len(runs) >= 3
    assert min(int(runs[0][1]), int(runs[-1][1])) >= 60
    assert len(read_with_opencv("demo.mp4")) == 300


def test_the_demo_opens_the_page_for_a_person(opened_url):
    ours, theirs = pty.openpty()
    command = [*FOLLOWSPOT, "demo", "--render", "demo.mp4"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr if b"Ctrl-C" in line)
            assert "followspot" in httpx.get(opened_url()).text
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_with_no_box_one_is_drawn_in_the_browser(video, opened_url):
    chromium = find_program("chromium")
    command = [*FOLLOWSPOT, "track", video, "--out", "boxes.jsonl"]
    with sync_playwright() as playwright, subprocess.Popen(command) as process:
        try:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.goto(opened_url())
            expect(page.locator("#hint")).to_contain_text("Drag a box", timeout=60_000)
            shown = page.get_by_role("application").bounding_box()
            scale, corner = shown["width"] / 320, np.array((shown["x"], shown["y"]))
            for count, (x, y, w, h) in enumerate((BOX, (200, 20, 50, 50)), 1):
                page.mouse.move(*(corner + scale * np.array((x, y))).tolist())
                page.mouse.down()
                page.mouse.move(*(corner + scale * np.array((x + w, y + h))).tolist())
                page.mouse.up()
                expect(page.get_by_role("listitem")).to_have_count(count, timeout=60_000)
            page.get_by_role("button", name="Remove target 1").click()
            expect(page.get_by_role("listitem")).to_have_count(1, timeout=60_000)
            page.get_by_role("button", name="Start tracking").click()
            expect(page.locator("#hint")).to_contain_text("terminal", timeout=60_000)
            assert process.wait() == 0
        finally:
            process.kill()
    lines = Path("boxes.jsonl").read_text().splitlines()
    assert len(lines) == 20
    [target] = json.loads(lines[0])["targets"]
    assert target["box"] == pytest.approx(BOX, abs=0.5)
