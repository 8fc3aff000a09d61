"""How fast `dental review` is in Chromium, on a folder of many charts.

./run python benchmarks/review.py RADIOGRAPHS [--charts 5000] [--reviewed 0] [--check]

The radiographs are charted once, and their outputs are repeated under new names.
"""

import argparse
import itertools
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from dental.outputs.listing import Listing
from dental.outputs.plan import LISTING
from dental.review.cases import Cases

TARGETS = {"start": 2.0, "the next case": 0.2, "a case not yet loaded": 0.2}  # Seconds.
COMMAND = [sys.executable, "-m", "dental"]


def make_folder(radiographs: Path, out: Path, count: int, reviewed: int) -> None:
    subprocess.run([*COMMAND, "predict", radiographs, "--out", out], check=True, stdout=subprocess.DEVNULL)
    with ExitStack() as cleanup:
        cases = Cases(out, cleanup)
        for entry in cases.queue() if reviewed else ():
            cases.act(entry.stem, cases.open(entry.stem).revision, {"action": "review", "reviewed": True})
    listing = Listing.read(out / LISTING)
    for entry in listing.entries:
        entry.revision = cases.briefs[entry.stem].revision if reviewed else ""
    originals = [entry for entry in listing.entries if entry.group != "outside"]
    for number, entry in zip(range(count - len(listing.entries)), itertools.cycle(originals)):
        copy = replace(entry, name=f"copy-{number}.jpg", stem=f"copy-{number}")
        copy.revision *= number < reviewed
        for kind in ("chart", "preview", *["corrected"] * bool(copy.revision)):
            os.link(out / entry.file(kind), out / copy.file(kind))
        listing.entries.append(copy)
    listing.write(out / LISTING)


def timed(page: Page, key: str, pause: float = 0.5) -> float:
    """From a key to the frame that shows its result, by the page's own clock."""
    time.sleep(pause)
    script = """(key) => new Promise((done) => {
        const start = performance.now();
        const end = () => setTimeout(() => done(performance.now() - start));
        const wait = () => document.body.ariaBusy === "true" ? setTimeout(wait) : requestAnimationFrame(end);
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        wait();
    })"""
    return float(page.evaluate(script, key)) / 1000


def until_saved(page: Page) -> float:
    start = time.perf_counter()
    page.wait_for_selector("text=Updating the tables")
    page.wait_for_selector("text=All saved", timeout=0)
    return time.perf_counter() - start


def measure(out: Path) -> dict[str, list[float]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, start = browser.new_page(viewport={"width": 1440, "height": 860}), time.perf_counter()
        with subprocess.Popen([*COMMAND, "review", out, "--no-browser"], stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                page.goto(server.stdout.readline().split()[1].decode())
                page.wait_for_selector("body[aria-busy=false]")
                times = {"start": [time.perf_counter() - start]}
                times["a case not yet loaded"] = [timed(page, "PageUp") for _ in range(15)]
                times["the next case"] = [timed(page, "PageDown") for _ in range(30)][15:]
                page.click("#shapes .tooth", force=True)
                start = time.perf_counter()
                times["a change, while all tables are read"] = [timed(page, "k", 0.1) for _ in range(5)]
                page.wait_for_selector("text=All saved", timeout=0)
                times["the first change, to the tables"] = [time.perf_counter() - start]
                times["a later change, to the tables"] = [
                    timed(page, "k") + until_saved(page) for _ in range(3)
                ]
            finally:
                server.send_signal(signal.SIGINT)
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("radiographs", type=Path)
    parser.add_argument("--charts", type=int, default=5000)
    parser.add_argument("--reviewed", type=int, default=0, help="how many of the copies are reviewed already")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a median misses its target")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_folder(args.radiographs, Path(folder, "out"), args.charts, args.reviewed)
        measured = measure(Path(folder, "out"))
    for name, seconds in measured.items():
        print(f"{name}: median {statistics.median(seconds):.3f} s, most {max(seconds):.3f} s")
    sys.exit(args.check and any(statistics.median(measured[name]) > most for name, most in TARGETS.items()))
