"""Corrections on disk: the summaries follow them, and later runs keep them."""

import shutil
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from dental.cli import main
from dental.errors import DentalError
from dental.labels.load import load_dataset
from dental.outputs.folder import summaries_lock
from dental.predict import load_chart
from dental.review import refresher
from dental.review.cases import Cases, Outdated, read_case
from dental.review.refresher import Refresher
from test_outputs import (
    FakeModel,
    flagged_chart,
    outside_chart,
    picture,
    plain_chart,
    predict,
    table,
    treated_chart,
)
from test_outputs_safety import OUT, SUMMARIES, in_a_temporary_folder  # noqa: F401

REVIEW = dict(action="review", reviewed=True)
TO_37 = dict(action="number", key="36", typed="37")


@contextmanager
def reviewing(out=OUT, refresh=True):
    with ExitStack() as cleanup:
        yield (cases := Cases(out, cleanup))
        if refresh:
            Refresher(cases, cleanup).catch_up()


def act(cases, stem, *requests):
    for asked in requests:
        cases.act(stem, cases.open(stem).revision, asked)


def correct(stem, *requests, refresh=True):
    with reviewing(refresh=refresh) as cases:
        act(cases, stem, *requests)


def chart_two(*arguments, model=None):
    for level, name in enumerate("ab"):
        picture(Path(f"in/{name}.png"), level)
    assert predict("in", "--out", OUT, *arguments, model=model or FakeModel(flagged_chart())) == 0


def found(name, rows=None):
    return [
        row["fdi"]
        for row in rows or table(OUT)
        if row["file"] == name and row["status"] in ("found", "flagged")
    ]


def test_the_summaries_follow_a_correction_and_the_model_s_chart_stays():
    chart_two()
    before = {name: (OUT / name).read_bytes() for name in (*SUMMARIES, "charts/a.json", "overlays/a.jpg")}
    correct("a", TO_37, REVIEW)
    assert (found("a.png"), found("b.png")) == (["11", "21", "37"], ["11", "21", "36"])
    marks = {
        (r["file"], r["chart_reviewed"], r["chart_corrected"], r["chart_needs_review"]) for r in table(OUT)
    }
    assert marks == {("a.png", "yes", "yes", "no"), ("b.png", "no", "no", "yes")}
    coco = COCO(OUT / "predictions.coco.json")
    assert [coco.cats[a["category_id"]]["name"] for a in coco.imgToAnns[1]] == ["11", "21", "37", "filling"]
    assert [image["reviewed"] for image in coco.imgs.values()] == [True, False] and len(coco.anns) == 8
    assert [r.model_labelled for r in load_dataset(OUT / "predictions.coco.json").records] == [False, True]
    assert "Reviewed by a person" in (OUT / "report.html").read_text()
    assert load_chart(OUT / "corrected-charts/a.json").restorations[0].teeth == ["37"]
    assert [name for name in before if (OUT / name).read_bytes() == before[name]] == ["charts/a.json"]
    correct("a", dict(action="revert"))
    assert all((OUT / name).read_bytes() == before[name] for name in SUMMARIES)


def test_undo_and_redo_walk_through_every_step():
    chart_two()
    with reviewing() as cases:
        revisions = [cases.open("a").revision]
        for asked in (TO_37, dict(action="remove", key="11"), dict(action="revert"), REVIEW):
            act(cases, "a", asked)
            revisions.append(cases.open("a").revision)
        for action, expected in (("undo", revisions[-2::-1]), ("redo", revisions[1:])):
            for revision in expected:
                act(cases, "a", dict(action=action))
                assert cases.open("a").revision == revision
            with pytest.raises(DentalError, match=f"nothing to {action}"):
                act(cases, "a", dict(action=action))


def test_a_change_to_an_outdated_chart_is_refused():
    chart_two()
    with reviewing() as cases:
        seen = {stem: cases.open(stem).revision for stem in "ab"}
        act(cases, "a", TO_37)
        chart_two(model=FakeModel(treated_chart()))
        for stem, revision in seen.items():
            with pytest.raises(Outdated):
                cases.act(stem, revision, dict(action="remove", key="11"))
        with pytest.raises(DentalError, match="open in another"), reviewing():
            pass


def test_a_later_run_keeps_a_correction_under_any_name(capsys):
    chart_two()
    correct("a", TO_37, REVIEW, refresh=False)
    chart_two(model=FakeModel(treated_chart()))
    assert found("a.png") == ["11", "21", "37"] and "summaries follow: 1" in capsys.readouterr().out
    assert len(load_chart(OUT / "charts/a.json").restorations) == 5
    Path("in").rename("moved")
    Path("moved/a.png").rename("moved/renamed.png")
    picture(Path("moved/a.png"), 9)
    assert predict("moved", picture(Path("more/c.png"), 5).parent, "--out", OUT) == 0
    assert (found("moved/renamed.png"), found("moved/a.png")) == (["11", "21", "37"], ["11", "21", "36"])
    assert [record.image.name for record in load_dataset(OUT).records] == ["renamed.png"]
    with reviewing() as cases:
        assert len(cases.queue()) == 4


def test_a_copy_of_a_radiograph_does_not_take_its_correction():
    shutil.copy(picture(Path("in/b.png")), "in/a.png")
    predict("in", "--out", OUT)
    correct("b", TO_37)
    predict("in", "--out", OUT)
    assert (found("a.png")[-1], found("b.png")[-1]) == ("36", "37")


def test_a_chart_of_an_earlier_run_is_corrected_in_that_run_s_summaries():
    chart_two()
    predict(picture(Path("c.png"), 7), "--out", OUT)
    current = (OUT / "teeth.csv").read_bytes()
    correct("a", TO_37)
    assert (OUT / "teeth.csv").read_bytes() == current
    assert '"a.png","37","37","found"' in (OUT / "earlier-1.teeth.csv").read_text()


def test_the_summaries_wait_for_a_run_and_catch_up_later():
    chart_two()
    with pytest.raises(DentalError, match="is writing there"), summaries_lock(OUT):
        correct("a", TO_37)
    assert found("a.png")[-1] == "36"
    correct("a")
    assert found("a.png")[-1] == "37"


def test_a_run_that_ends_during_a_refresh_keeps_its_summaries(monkeypatch):
    def after_another_run(out):
        monkeypatch.setattr(refresher, "summaries_lock", summaries_lock)
        predict(picture(Path("c.png"), 7), "--out", OUT)
        cases.queue()
        return summaries_lock(out)

    chart_two()
    monkeypatch.setattr(refresher, "summaries_lock", after_another_run)
    with reviewing() as cases:
        act(cases, "a", TO_37)
    assert {row["file"] for row in table(OUT)} == {"c.png"}
    assert '"a.png","37","37","found"' in (OUT / "earlier-1.teeth.csv").read_text()


def test_a_correction_made_during_a_refresh_gets_its_overlay(monkeypatch):
    def while_reading(*arguments):
        monkeypatch.setattr(refresher, "read_case", read_case)
        act(cases, "b", TO_37)
        return read_case(*arguments)

    chart_two()
    before = (OUT / "overlays/b.jpg").read_bytes()
    monkeypatch.setattr(refresher, "read_case", while_reading)
    with reviewing() as cases:
        act(cases, "a", TO_37)
    assert found("b.png")[-1] == "37" and (OUT / "overlays/b.jpg").read_bytes() != before


def test_a_damaged_correction_is_named_and_never_replaced(capsys):
    chart_two()
    correct("a", TO_37)
    (path := OUT / "corrected-charts/a.json").write_text(cut := path.read_text()[:300])
    with pytest.raises(DentalError, match="is not a whole chart"):
        correct("a", REVIEW)
    correct("b", TO_37)
    assert found("b.png")[-1] == "37" and not found("a.png")
    assert predict("in", "--out", OUT) == 1 and "a.json: is not a whole chart" in capsys.readouterr().err
    assert path.read_text() == cut and table(OUT)[0]["chart_review"].startswith("corrected-charts")


def test_a_folder_of_release_0_1_0_is_reviewed_and_its_summaries_are_kept():
    with tarfile.open(Path(__file__).parent / "released/0.1.0/stored.tar.xz") as archive:
        archive.extractall("stored", filter="data")
    before = table(Path("stored/charts/shipped").rename(OUT))
    correct("phantom", dict(action="remove", key="11"))
    changed = [
        new["fdi"] for old, new in zip(before, table(OUT), strict=True) if old["status"] != new["status"]
    ]
    assert changed == ["11"] and "chart_reviewed" not in (OUT / "earlier-1.teeth.csv").read_text()


def test_cases_with_more_doubt_come_first():
    doubtful = flagged_chart()
    doubtful.teeth[0].score = 0.5
    for level in range(4):
        picture(Path(f"in/{level}.png"), level)
    predict(
        "in",
        "in/gone.png",
        "--out",
        OUT,
        model=FakeModel(plain_chart(), outside_chart(), flagged_chart(), doubtful),
    )
    with reviewing() as cases:
        assert [entry.name for entry in cases.queue()] == ["3.png", "2.png", "1.png", "gone.png", "0.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in"], "not a folder that"),
        (["out", "--from-labelme"], "no LabelMe files"),
        (["out", "--port", "-1"], "--port"),
    ],
)
def test_a_bad_command_is_refused(arguments, cause, capsys):
    chart_two()
    assert main(["review", *arguments]) == 1 and cause in capsys.readouterr().err
