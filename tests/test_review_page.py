"""`dental review` as a process of its own, driven in Chromium."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dental.anatomy.chart import Doubt
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.labels.load import load_dataset
from dental.predict import load_chart
from test_outputs import FakeModel, finding, outside_chart, picture, predict, table
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_report import MARKUP
from test_review_edits import carried, mouth, moves, tooth
from test_review_folder import found

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from dental.cli import main; sys.exit(main())"


class Review:
    """The running command, and pages that show it."""

    def __init__(self, browser):
        self.context, self.faults, self.process = (
            browser.new_context(viewport={"width": 1400, "height": 860}),
            [],
            None,
        )
        self.context.set_default_timeout(20_000)

    def start(self):
        command = [sys.executable, "-c", WITHOUT_TORCH, "review", str(OUT), "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[1]
        return self.tab()

    def tab(self):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", lambda sent: self.address[:16] in sent.url or self.faults.append(sent.url))
        page.goto(self.address)
        press(page)
        return page

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.communicate(timeout=60)[0]


@pytest.fixture
def review(browser):
    yield (running := Review(browser))
    running.context.close()
    if running.process.poll() is None:
        running.stop(signal.SIGKILL)
    assert not running.faults


def press(page, *keys):
    """Without a pause between them, as a quick typist would. Gives the page's message."""
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")
    return page.inner_text("#message")


def doubtful():
    """36 may be 37, and 25 was left out."""
    chart, whole = mouth("25", "38"), mouth()
    tooth(chart, "36").review, tooth(chart, "36").alternative = ["Its number is uncertain."], "37"
    chart.doubts = [Doubt("Possibly a tooth.", tooth(whole, "25").box, tooth(whole, "25"))]
    return chart


def chart_these(*charts, options=()):
    for level in range(len(charts)):
        picture(Path(f"in/{level}.png"), level, (1000, 500))
    predict("in", "--out", OUT, *options, model=FakeModel(*charts))


def saved(stem="0"):
    return load_chart(OUT / f"corrected-charts/{stem}.json")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_from_a_correction_to_the_table_to_a_training_step(review, quick):
    write_phantoms(Path("in"), 3, seed=5)
    assert main(["predict", "in", "--out", str(OUT)]) == 0
    page = review.start()
    name, number = page.inner_text("#name"), page.locator("#shapes .tooth").first.get_attribute("data-key")
    page.click(f'.odontogram [data-keys="{number}"]')
    press(page, "Delete", "r")
    page.wait_for_selector("text=1 reviewed · All saved")
    assert page.inner_text("#name") != name and number not in found(name)
    assert {row["file"] for row in table(OUT) if row["chart_reviewed"] == "yes"} == {name}
    (record,) = load_dataset(OUT).records
    assert [a.name for a in record.annotations if a.name.isdigit()] == found(name)
    assert main(["train", *quick, f"data.train={OUT}", "train.max_iter=1"]) == 0
    assert "out: 1 radiographs" in Path("run/log.txt").read_text()


def test_doubts_are_settled_from_the_keyboard(review):
    chart_these(before := doubtful(), mouth())
    page = review.start()
    whole = page.locator('#shapes [data-key="36"]').bounding_box()
    press(page, "Space", "a", "Space")
    assert page.inner_text("#selection") == "Tooth 36 or 37"
    assert page.locator("#shapes .chosen").bounding_box()["height"] > 1.3 * whole["height"]
    assert press(page, "a") == "36, 37 → 37, 38"
    press(page, "c", "ArrowLeft", "i", "ArrowLeft", "Shift+ArrowLeft", "Escape", "r")
    assert (
        moves(before, chart := saved()) == {"36": "37", "37": "38"} and tooth(chart, "25") and chart.reviewed
    )
    assert carried(chart) == [("direct restoration", "37"), ("implant", "36"), ("indirect restoration", "37")]
    assert press(page, "r") == "Every chart is reviewed."


def test_a_number_is_typed_in_the_run_s_notation_and_never_used_twice(review):
    chart_these(before := mouth("38"), options=["--notation", "universal"])
    page = review.start()
    page.click('#shapes [data-key="37"]')
    assert "19 is in use" in press(page, "1", "9", "Enter") and not (OUT / "corrected-charts").exists()
    press(page, "x")
    assert moves(before, saved()) == {"36": "37", "37": "36"}
    press(page, "Control+z")
    page.click('#shapes [data-key="35"]')
    page.click('.odontogram [data-keys="36"]', modifiers=["Shift"])
    assert press(page, ".") == "20, 19, 18 → 19, 18, 17"
    page.fill("#number", "k")
    press(page, "Enter")
    assert moves(before, saved()) == {"35": "75", "36": "37", "37": "38"}


def test_a_tooth_is_drawn_and_its_points_are_moved(review):
    chart_these(mouth("25"))
    page, wanted = review.start(), tooth(mouth(), "25").box
    (left, y), (right, _) = (middle(page.locator(f'#shapes [data-key="{n}"]')) for n in ("24", "26"))
    press(page, "d")
    for dx, dy in ((-12, -40), (12, -40), (12, 40), (-12, 40)):
        page.mouse.click((left + right) / 2 + dx, y + dy)
    assert "Finish the outline" in press(page, "r")
    press(page, "Enter")
    assert page.input_value("#number") == "25"
    press(page, "Enter")
    x0, y0, x1, y1 = tooth(saved(), "25").box
    assert (x0 + x1, y0 + y1) == pytest.approx((wanted[0] + wanted[2], wanted[1] + wanted[3]), abs=6)
    press(page, "o")
    x, y = middle(page.locator("#sketch .point").first)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y - 40)
    page.mouse.up()
    press(page, "Enter")
    assert tooth(saved(), "25").box[1] < y0 - 15 and tooth(saved(), "25").box[3] == y1


def test_a_change_survives_a_reload_a_second_tab_and_a_kill(review):
    chart_these(mouth(), doubtful())
    first, second = review.start(), review.tab()
    press(first, "n")
    first.reload()
    press(first)
    assert first.inner_text("#name") == "0.png"
    press(first, "n")
    press(first, "ArrowRight", "Delete")
    assert "changed elsewhere" in press(second, "ArrowDown", "Delete")
    assert second.locator("#shapes .tooth").count() == 29 == len(saved("1").teeth)
    unswapped = second.get_attribute("#picture", "src")
    press(second, "s")
    assert second.get_attribute("#picture", "src") != unswapped
    review.stop(signal.SIGKILL)
    assert press(second, "r").startswith("Not saved") and saved("1").mirrored and not saved("1").reviewed
    assert review.start().locator('#shapes [data-key="28"]').count() == 0
    assert "Reviewed: 0 of 2" in review.stop(signal.SIGTERM) and "28" not in found("1.png")


@pytest.mark.parametrize("size", [(1400, 860), (768, 1024), (390, 844)])
def test_a_doubt_is_in_view_with_a_readable_number_that_covers_nothing(review, size):
    chart_these(doubtful())
    page = review.start()
    page.set_viewport_size({"width": size[0], "height": size[1]})
    press(page, "Space", "Space")
    stage, shape, tag = (
        page.locator(s).bounding_box() for s in ("#stage", "#shapes .chosen", "#tags g.chosen")
    )
    assert stage["y"] < shape["y"] and shape["y"] + shape["height"] < tag["y"] < stage["y"] + stage["height"]
    assert tag["height"] >= 16 and page.evaluate("document.documentElement.scrollWidth") == size[0]
    assert page.eval_on_selector("#shapes .chosen", "path => getComputedStyle(path).fill") == "none"
    press(page, "b", "g", "v")
    assert page.eval_on_selector("#picture", "image => image.style.filter").startswith(
        "invert(1) brightness(1.1"
    )


def test_names_stay_text_and_odd_cases_can_be_passed(review):
    chart = replace(mouth(), doubts=[Doubt(MARKUP, (9, 9, 40, 40), finding(MARKUP, 9, 9))])
    picture(Path(f"in/{MARKUP}.png"), 0, (1000, 500))
    chart_these(chart, outside_chart(), mouth())
    (OUT / "charts/0.json").write_text("{")
    page = review.start()
    assert "is not a whole chart" in press(page) and not page.is_visible("#stage")
    press(page, "n")
    press(page, "Space")
    assert all(
        MARKUP in page.inner_text(part) for part in ("#name", "#checks", "#advice", "[data-do=accept]")
    )
    press(page, "/")
    assert MARKUP in page.inner_text("#found") and page.locator("[onclick]").count() == 0
    page.fill("#search", "1.png")
    press(page, "Enter")
    page.click("text=Chart it as a panoramic")
    press(page)
    assert page.locator("#shapes .tooth").count() == 3 and not saved("1").out_of_scope
