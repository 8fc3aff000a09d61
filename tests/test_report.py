"""report.html in Chromium."""

import re
from dataclasses import replace

import pytest

from dental.anatomy.chart import Doubt
from dental.anatomy.notation import PERMANENT, PRIMARY
from test_outputs import (
    FakeModel,
    finding,
    flagged_chart,
    half_chart,
    outside_chart,
    picture,
    plain_chart,
    predict,
    table,
    toothless_chart,
    treated_chart,
    unnumbered_chart,
    varied_chart,
)
from test_outputs_overlay import full_mouth

MARKUP = '<b onclick="x">#50% & б?'


@pytest.fixture
def report(browser, tmp_path):
    """Opens the report of some charts by file name, offline, after moving its folder."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: faults.append(request.url))

    def show(charts, *arguments, **model):
        for level, name in enumerate(charts):
            picture(tmp_path / "in" / name, level)
        predict(
            tmp_path / "in", *arguments, "--out", tmp_path / "out", model=FakeModel(*charts.values(), **model)
        )
        page.goto(((tmp_path / "out").rename(tmp_path / "moved") / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert not faults


def three_cases():
    return {"a.png": plain_chart(), "b.png": flagged_chart(), "c.png": outside_chart()}


def keys(locator):
    return locator.evaluate_all("all => all.map(element => element.dataset.keys)")


def test_doubtful_cases_come_first_and_can_be_filtered(report, tmp_path):
    page = report(three_cases(), tmp_path / "in/gone.png")
    shown = page.locator(".case:visible h2")
    assert shown.all_text_contents() == ["b.png", "c.png", "a.png"]
    assert "gone.png: does not exist" in page.inner_text(".failures")
    assert "Not a medical device" in page.inner_text(".notice")
    page.check("#doubtful")
    assert shown.all_text_contents() == ["b.png", "c.png"]
    doubted = {row["file"] for row in table(tmp_path / "moved") if row["chart_needs_review"] == "yes"}
    assert (page.inner_text(".counts .flagged b"), page.inner_text("#shown")) == (
        str(len(doubted)),
        "3 of 4 shown",
    )
    page.fill("#search", "B.P")
    assert shown.all_text_contents() == ["b.png"]
    assert page.locator("img:visible").get_attribute("src") == "overlays/b.jpg"
    page.uncheck("#outlines")
    assert page.locator("img:visible").get_attribute("src") == "previews/b.jpg"


def test_hovering_lights_a_tooth_in_both_pictures_of_one_case(report):
    page = report({"a.png": flagged_chart(), "b.png": plain_chart()})
    frame = page.locator("figure").first.bounding_box()
    page.mouse.move(frame["x"] + frame["width"] * 345 / 640, frame["y"] + frame["height"] * 95 / 320)
    assert keys(page.locator(".odontogram .lit")) == keys(page.locator("figure .lit")) == ["21"]
    page.locator('.odontogram [data-keys="36"] text').first.hover()
    assert keys(page.locator("figure .lit")) == ["36", "f3 36"]
    page.hover("h1")
    assert page.locator(".lit").count() == 0


def test_the_odontogram_shows_each_state_in_the_chosen_notation(report):
    page = report({"a.png": flagged_chart()}, "--notation", "universal")
    assert keys(page.locator(".odontogram .found")) == ["11", "21"]
    assert keys(page.locator(".odontogram .not-assessed")) == ["18"]
    assert page.locator(".odontogram .not-found").count() == 28
    assert page.locator(".odontogram .flagged text").all_text_contents() == ["19?", "or 18"]
    assert page.locator('.odontogram .flagged use[href$="-spot"]').count() == 1
    assert page.inner_text(".review") == "19 or 18: The number is uncertain."
    box = {n: page.locator(f'.odontogram [data-keys="{n}"]').bounding_box() for n in ("18", "28", "38", "48")}
    assert box["18"]["x"] < box["28"]["x"] and box["48"]["x"] < box["38"]["x"]
    assert box["18"]["y"] < box["48"]["y"]


def test_primary_teeth_are_drawn_when_the_model_has_them(report):
    chart = replace(plain_chart(), restorations=[], restorations_assessed=[])
    chart.teeth.append(finding("75", 420, 170))
    page = report({"a.png": chart}, classes=PERMANENT + PRIMARY)
    assert page.locator(".odontogram [data-keys]").count() == 52
    assert "75" in keys(page.locator(".odontogram .found"))
    assert page.locator("dd").all_inner_texts()[-2:] == ["Not assessed"] * 2


def test_a_picture_out_of_scope_gets_a_banner_and_no_chart(report):
    page = report({"a.png": outside_chart()})
    assert "This looks like a bitewing." in page.inner_text(".banner")
    assert page.locator(".odontogram, [data-keys]").count() == 0
    assert "found" not in page.inner_text(".case").lower()


def test_a_model_without_numbers_gives_unnumbered_teeth(report):
    page = report({"a.png": unnumbered_chart()}, classes=("tooth",))
    assert "2 unnumbered" in page.inner_text("dl")
    assert (page.locator(".odontogram").count(), page.locator("figure path").count()) == (0, 2)


def test_replacements_stand_in_gaps_and_diseases_stand_apart(report):
    page = report({"a.png": varied_chart()})
    restorations, others = page.locator("dd").all_inner_texts()[-2:]
    assert "Implant in place of tooth 46" in restorations and "caries" not in restorations
    assert "Pontic in place of tooth 45 (not assessed elsewhere)" in restorations
    assert others.startswith("Caries on tooth 11") and "Looked for: caries." in others
    assert keys(page.locator(".odontogram .not-found.replaced")) == ["46", "45"]
    assert keys(page.locator('.odontogram [data-keys]:has([href$="-mark"])')) == ["11"]
    assert page.locator("figure .boxed").get_attribute("d") == "M101 171H129V259H101Z"


def test_each_kind_has_its_symbol_and_a_pontic_is_joined_to_what_stands_beside_it(report):
    page = report({"a.png": treated_chart()})

    def symbols(number):
        drawn = page.locator(f'.odontogram [data-keys="{number}"] use[color]')
        return drawn.evaluate_all("all => all.map(use => use.getAttribute('href').split('-')[1])")

    assert [symbols(n) for n in ("36", "46", "35")] == [["cap", "canal", "spot"], ["screw"], ["pontic"]]
    # From the middle of 35 into 36, and not towards the missing 34.
    assert page.locator(".odontogram .bar").get_attribute("d") == "M131.5 18H152"
    assert keys(page.locator(".odontogram [data-keys]:has(.check)")) == ["21", "28"]


def test_a_doubt_lights_its_place(report):
    chart = treated_chart()
    chart.doubts.append(Doubt("Check the sides.", (0, 0, 640, 320), general=True))
    page = report({"a.png": chart}, "--notation", "universal")
    listed, lit = page.locator(".review li"), page.locator("figure rect.lit")
    assert listed.all_inner_texts() == [
        "Whole picture: Check the sides.",
        "?a at 9: A faint filling?",
        "?b at 16: A buried tooth?",
    ]
    listed.last.hover()
    assert [lit.get_attribute(side) for side in ("x", "y", "width", "height")] == ["561", "51", "28", "88"]
    assert keys(page.locator(".odontogram .lit")) == ["28"]
    listed.first.focus()
    assert lit.get_attribute("width") == "640" and page.locator(".odontogram .lit").count() == 0


def test_toothless_half_and_turned_charts_are_told_as_such(report):
    odd = replace(plain_chart(), turned=270, negative=True)
    page = report({"a.png": toothless_chart(), "b.png": half_chart(), "c.png": odd})
    toothless, half, turned = (" ".join(text.split()) for text in page.locator("dl").all_text_contents())
    assert toothless.startswith("Found No teeth Not found all 16 upper teeth, all 16 lower teeth")
    assert "Not assessed all 16 upper teeth" in half
    assert "a quarter turn clockwise. Read as a negative" in turned


def test_outlines_follow_a_picture_that_is_cut_from_a_page(report, monkeypatch):
    monkeypatch.setattr(picture, "__defaults__", (0, (2000, 2400)))
    page = report({"a.png": full_mouth(600, 800)})
    frame = page.locator("figure").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] * 0.32, frame["y"] + frame["height"] * 0.38)
    assert keys(page.locator("figure .lit")) == ["18"]
    assert "around the teeth" in page.inner_text(".reading")


def test_none_found_speaks_only_of_the_sort_that_was_looked_for(report):
    page = report({"a.png": replace(plain_chart(), restorations=[], restorations_assessed=["caries"])})
    restorations, others = page.locator("dd").all_inner_texts()[-2:]
    assert restorations == "Not assessed" and others.startswith("None found.")


def test_skipped_files_are_counted_and_named(report, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/phone.HEIC").write_bytes(b"heic")
    page = report({"a.png": plain_chart()})
    assert page.inner_text(".counts .skipped").split() == ["1", "skipped"]
    assert "phone.HEIC: is a HEIC" in page.inner_text("section.skipped")


def test_names_stay_text(report, tmp_path):
    chart = replace(plain_chart(), restorations_assessed=[MARKUP], doubts=[Doubt(MARKUP, (9, 9, 40, 40))])
    chart.restorations[0].name = MARKUP
    page = report({f"{MARKUP}.png": chart}, tmp_path / f"in/{MARKUP}.dcm")
    assert page.inner_text(".case h2") == f"{MARKUP}.png"
    assert all(MARKUP in page.inner_text(part) for part in (".failures", ".legend", ".review", "dl"))
    assert page.locator("[onclick]").count() == 0
    page.wait_for_function("document.querySelector('img').naturalWidth > 0")


def test_printing_gives_each_case_a_page_with_its_picture(report):
    pdf = report({f"{number}.png": plain_chart() for number in range(9)}).pdf(format="A4")
    assert (
        len(re.findall(rb"/Type /Page\b", pdf)) - 1 == len(re.findall(rb"/Subtype /Image", pdf)) == 9
    )  # And prevalence.


def doubtful_mouth():
    chart = full_mouth()
    for tooth in chart.teeth:
        tooth.review = ["Its number is uncertain. Count along the arch, and look for a gap that has closed."]
    return chart


def test_a_search_finds_that_file_alone(report, tmp_path):
    names = ["1.png", "11.png", "21.png", "b/3.png", "13.png", "0042.png"]
    page = report(dict.fromkeys(names, plain_chart()), tmp_path / "in/other patient.png")
    for typed, found in {
        "1.png": ["1.png"],
        "3.PNG": ["b/3.png"],
        "42": ["0042.png"],
        "2.png": [],
        "(": [],
    }.items():
        page.fill("#search", typed)
        assert page.locator(".case:visible h2").all_text_contents() == found
        assert "other patient" not in page.inner_text("body")


def test_a_case_prints_alone_on_one_page(report, tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "__defaults__", (0, (1000, 500)))
    charts = {"ann.png": doubtful_mouth(), "bob.png": flagged_chart()}
    page = report(charts, tmp_path / "in/cy.png", "--notation", "universal")
    page.evaluate("window.print = () => (window.shown = document.body.innerText); null")
    page.click(".print")
    shown = page.wait_for_function("window.shown").json_value()
    assert "ann.png" in shown and "bob" not in shown and "cy.png" not in shown
    assert "Universal notation" in shown and "Not a medical device" in shown
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1
    page.wait_for_selector("text=bob.png")


@pytest.mark.parametrize("size", [(1400, 900), (768, 1024), (390, 844)])
def test_the_focused_doubt_and_its_tooth_are_in_view_with_the_mouse_at_rest(report, monkeypatch, size):
    monkeypatch.setattr(picture, "__defaults__", (0, (1000, 500)))
    page = report({"a.png": doubtful_mouth(), "b.png": doubtful_mouth()})
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.reload()
    page.mouse.move(size[0] / 3, size[1] / 3)
    visible = """() => [document.activeElement, document.querySelector("figure .lit")].every((element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        const there = document.elementsFromPoint(x + width / 2, y + height / 2);
        return there.includes(element) && there[0].closest("figure, li") === element.closest("figure, li");
    })"""
    for doubt in page.locator(".review li").all()[::9]:
        doubt.focus()
        page.wait_for_function(visible, timeout=3000)
        page.wait_for_timeout(30)
        assert keys(page.locator("figure .lit")) == keys(doubt)


def test_numbers_are_readable_on_a_phone(report, monkeypatch):
    monkeypatch.setattr(picture, "__defaults__", (0, (1000, 500)))
    page = report({"a.png": full_mouth()}, "--notation", "palmer")
    page.set_viewport_size({"width": 390, "height": 844})
    page.reload()
    assert page.locator(".odontogram g text").first.bounding_box()["height"] >= 11
    assert page.locator("figure").bounding_box()["width"] >= 1000
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_summary_is_plain_and_counts_upwards_in_its_notation(report):
    chart = plain_chart()
    chart.teeth += [finding("12", 240, 50), finding("37", 540, 170)]
    chart.not_found = ["13", "14", "31", "32"]
    chart.restorations += [
        finding("filling", 9, 9),
        *(finding("filling", 9, 9, teeth=[n]) for n in ("11", "12", "37")),
    ]
    said = report({"a.png": chart}, "--notation", "universal").locator("dd").all_inner_texts()
    assert said[:3] == ["5 teeth", "Teeth 5, 6, 23, 24", "Tooth 1"]
    assert said[3].startswith("Filling on teeth 7, 8, 18, 19, and in one place without a tooth number\n")


def test_a_report_without_its_folder_says_what_is_missing(browser, tmp_path):
    predict(picture(tmp_path / "a.png"), "--out", tmp_path / "out")
    page = browser.new_page()
    page.goto((tmp_path / "out/report.html").rename(tmp_path / "report.html").as_uri())
    page.wait_for_selector("figure.lost")
    assert page.is_visible("#lost") and "overlays and previews" in page.inner_text("#lost")
    page.close()
