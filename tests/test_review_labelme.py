"""`dental review --from-labelme`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dental.cli import main
from dental.predict import load_chart
from test_outputs import (
    FakeModel,
    flagged_chart,
    outside_chart,
    treated_chart,
)
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_review_folder import chart_two, correct, found


def in_labelme(stem, change):
    content = json.loads((path := OUT / f"labelme/{stem}.json").read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def relabel(old, new):
    return lambda content: next(s for s in content["shapes"] if s["label"] == old).update(label=new)


def from_labelme():
    return main(["review", str(OUT), "--from-labelme"])


@pytest.mark.parametrize("turned", [0, 270])
def test_labelme_corrections_reach_the_table_and_unmoved_shapes_keep_their_masks(turned, capsys):
    chart_two("--labelme", model=FakeModel(replace(flagged_chart(), turned=turned)))
    in_labelme("a", relabel("36", "Tooth 37"))
    in_labelme("a", lambda content: content["shapes"][0]["points"][0].__setitem__(0, 5.5))
    assert from_labelme() == 0 and "1 taken, 1 as the model wrote them" in capsys.readouterr().out
    assert found("a.png") == ["11", "21", "37"]
    model, chart = (load_chart(OUT / folder / "a.json") for folder in ("charts", "corrected-charts"))
    same = [
        np.array_equal(a.mask.pixels, b.mask.pixels)
        for a, b in zip(model.findings, chart.findings, strict=True)
    ]
    assert same == [False, True, True, True] and chart.restorations[0].teeth == ["37"]
    assert (chart.reviewed, chart.corrected, chart.turned, "36" in chart.not_found) == (
        True,
        True,
        turned,
        True,
    )
    in_labelme("b", lambda content: content["flags"].update(reviewed=True))
    assert from_labelme() == 0 and "1 taken before, 1 taken" in capsys.readouterr().out
    assert not load_chart(OUT / "corrected-charts/b.json").corrected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (relabel("36", "21"), "21 is used twice"),
        (relabel("36", "39"), "39 is no tooth"),
        (relabel("filling", "fillling"), "misspelling of filling"),
        (lambda content: content.update(imageWidth=1280, flags={"reviewed": True}), "another size"),
        (lambda content: content.update(shapes=None), "wrong kind"),
    ],
)
def test_a_doubtful_labelme_file_is_refused_and_the_rest_are_taken(change, cause, capsys):
    chart_two("--labelme")
    in_labelme("a", change)
    in_labelme("b", relabel("36", "37"))
    assert from_labelme() == 1 and cause in capsys.readouterr().err
    assert (found("a.png")[-1], found("b.png")[-1]) == ("36", "37")


def test_accepting_a_labelme_file_as_it_is_changes_nothing():
    chart_two("--labelme", model=FakeModel(treated_chart(), outside_chart()))
    for stem in "ab":
        in_labelme(stem, lambda content: content["flags"].update(reviewed=True))
    assert from_labelme() == 0
    a, b = (load_chart(OUT / f"corrected-charts/{stem}.json") for stem in "ab")
    assert sorted((f.name, f.teeth) for f in a.findings) == sorted(
        (f.name, f.teeth) for f in treated_chart().findings
    )
    assert b.reviewed and b.out_of_scope and not (a.corrected or b.corrected)


def test_labelme_does_not_overwrite_what_was_done_in_the_browser(capsys):
    chart_two("--labelme")
    in_labelme("a", relabel("36", "37"))
    from_labelme()
    correct("a", dict(action="remove", key="11"))
    assert from_labelme() == 0 and found("a.png") == ["21", "37"]
    in_labelme("a", relabel("37", "38"))
    assert from_labelme() == 1 and "also corrected in the browser" in capsys.readouterr().err
    (OUT / "labelme/a.json").unlink()
    chart_two("--labelme")
    in_labelme("a", relabel("37", "38"))
    assert from_labelme() == 0 and found("a.png") == ["21", "38"]
