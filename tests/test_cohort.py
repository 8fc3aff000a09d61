"""radiographs.csv, prevalence.csv, and the user's table of patients."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dental.anatomy.notation import PERMANENT
from test_evaluate import rows_of
from test_outputs import (
    KINDS,
    FakeModel,
    finding,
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
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_read_dicom import dataset, saved
from test_review_folder import REVIEW, correct

COUNTS = ["filled_teeth", "crowned_teeth", "root_filled_teeth", "implants", "pontics"]


def chart_these(*charts, arguments=(), status=0, classes=KINDS):
    for level in range(len(charts)):
        picture(Path(f"in/0{level // 2}_{level}.png"), level)
    model = FakeModel(*charts, classes=(*PERMANENT, *classes))
    assert predict("in", "--out", OUT, *arguments, model=model) == status
    return rows_of(OUT / "radiographs.csv") if (OUT / "radiographs.csv").exists() else None


def share(finding, tooth, charts="all", modality="panoramic"):
    key = modality, charts, finding, tooth
    (row,) = [row for row in rows_of(OUT / "prevalence.csv") if tuple(row.values())[:4] == key]
    return row


def counted(*key):
    return tuple(int(share(*key)[column]) for column in ("count", "assessed", "not_assessed"))


def test_each_radiograph_has_a_row_in_which_nothing_unassessed_is_zero():
    Path("in").mkdir()
    Path("in/broken.png").write_bytes(b"no picture")
    charts = treated_chart(), half_chart(), toothless_chart(), outside_chart(), unnumbered_chart()
    treated, half, toothless, outside, unnumbered, broken = chart_these(*charts, status=1)

    def teeth(row, size):
        return [row[f"teeth_{state}_of_{size}"] for state in ("present", "not_found", "not_assessed")]

    assert (teeth(treated, 32), teeth(treated, 28)) == (["3", "28", "1"], ["3", "25", "0"])
    assert (teeth(half, 28), teeth(toothless, 32)) == (["1", "13", "14"], ["0", "32", "0"])
    assert [treated[column] for column in (*COUNTS, "restored_teeth")] == ["1"] * 6
    assert [toothless[column] for column in COUNTS] == ["0"] * 5
    for row in (outside, unnumbered, broken):
        assert teeth(row, 32)[:2] == ["", ""] and not any(row[column] for column in COUNTS)
    assert (outside["status"], broken["status"], unnumbered["unnumbered_teeth"]) == (
        "out of scope",
        "failed",
        "2",
    )
    assert not any("dmf" in path.read_text().lower() for path in OUT.glob("*.*"))


def test_a_denominator_holds_only_what_was_assessed():
    weak = replace(treated_chart(), restorations_assessed=["implant"])  # Its fillings rule out no others.
    bitewing = replace(treated_chart(), modality="bitewing")
    chart_these(treated_chart(), half_chart(), toothless_chart(), outside_chart(), weak, bitewing)
    assert counted("not found", "11") == (1, 3, 1) and counted("not found", "18") == (1, 1, 3)
    assert counted("direct restoration", "36") == (2, 2, 1)  # The toothless mouth is in neither.
    assert counted("implant", "46") == (3, 4, 0) and counted("implant", "any tooth") == (0, 1, 3)
    assert counted("direct restoration", "36", "all", "bitewing") == (1, 1, 0)
    assert (share("pontic", "18")["percent"], share("direct restoration", "18")["percent"]) == ("0.0", "")


@pytest.mark.parametrize("seed", range(3))
def test_the_three_tables_agree(seed):
    rng, charts = np.random.default_rng(seed), []
    for _ in range(6):
        present, absent, hidden = (part.tolist() for part in np.split(rng.permutation(PERMANENT), [20, 28]))
        found = [
            finding(kind, 9, 9, teeth=[number])
            for kind in KINDS
            for number in rng.choice(
                present if kind in KINDS[:3] else absent, rng.integers(4), replace=False
            ).tolist()
        ]
        teeth = [finding(number, 9, 9) for number in present]
        charts.append(
            replace(treated_chart(), teeth=teeth, restorations=found, not_found=absent, not_assessed=hidden)
        )
    rows = chart_these(*charts)
    for kind, column in zip(KINDS, COUNTS, strict=True):
        total = [row[kind.replace(" ", "_")] for row in table(OUT)].count("yes")
        assert sum(int(row[column]) for row in rows) == counted(kind, "all teeth")[0] == total > 0


def test_an_absent_tooth_is_not_called_sound_and_a_models_own_classes_have_columns():
    (row,) = chart_these(varied_chart(), classes=["caries", "filling", "implant", "pontic"])
    teeth = {tooth["fdi"]: tooth for tooth in table(OUT)}
    assert [teeth[n]["restorations"] for n in ("12", "21", "46")] == ["", "none found", "implant"]
    assert [teeth[n]["caries"] for n in ("11", "21", "12", "18")] == ["yes", "no", "", "not assessed"]
    assert (row["teeth_with_caries"], row["teeth_with_filling"], row["pontics"]) == ("1", "1", "")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('file,age,note\n00_0.png,41,=1+1\n00_1.png,41,=1+1\n01_2.png,-0.5,"a,\nb"\n', []),
        (
            "\ufeffCohort\r\nage;File name;note\r\n41;C:\\in\\00_0.PNG;=1+1\r\n"
            '41;00_1;=1+1\r\n-0,5;01_2;"a,\nb"\r\n;;\r\n',
            [],
        ),
        ('Patient ID\tage\tnote\n0\t41\t=1+1\n1\t-0.5\t"a,\nb"\n', ["--patient-pattern", r"^(\d+)_"]),
    ],
)
def test_the_users_columns_are_joined_and_outlast_a_review(text, options):
    Path("patients.csv").write_bytes(text.encode())
    chart_these(*[plain_chart()] * 3, arguments=["--patients=patients.csv", *options])
    Path("patients.csv").unlink()
    for reviewed in ("no", "yes"):
        if reviewed == "yes":
            correct("00_0", REVIEW)
        content = (OUT / "radiographs.csv").read_bytes()
        rows = rows_of(OUT / "radiographs.csv")
        assert [row["age"] for row in rows] == ["41", "41", "-0.5"] and rows[0]["note"] == "'=1+1"
        assert b'"a,\nb"' in content and rows[0]["reviewed"] == reviewed
        assert [row["patient_number"] for row in rows] == (["1", "1", "2"] if options else ["1", "2", "3"])
    assert (
        counted("not found", "11", "reviewed")[1] == 1 and counted("not found", "11", "not reviewed")[1] == 2
    )
    assert share("not found", "11")["assessed_but_not_reviewed"] == "2"


def test_a_later_run_keeps_the_columns_unless_a_name_has_become_another_radiographs():
    Path("patients.csv").write_text("file,age\n00_0.png,41\n")
    chart_these(plain_chart(), arguments=["--patients=patients.csv"])
    assert [row["age"] for row in chart_these(plain_chart(), plain_chart())] == ["41", ""]
    picture(Path("in/00_0.png"), 9)
    assert predict("in", "--out", OUT) == 0
    assert "age" not in rows_of(OUT / "radiographs.csv")[0]
    assert rows_of(OUT / "earlier-1.radiographs.csv")[0]["age"] == "41"


def test_a_table_joins_by_dicom_id_and_leaks_no_identity(capsys):
    Path("in").mkdir()
    for n, patient in enumerate(["SECRET-7", "SECRET-7", "SECRET-8"]):
        Path(f"in/{n}.dcm").write_bytes(saved(dataset(np.full((320, 640), n, np.uint16), PatientID=patient)))
    Path("p.csv").write_text(
        "patient,Last name,Date of birth,age,status\nSECRET-7,Secret,1980-01-01,46,smoker\n"
    )
    assert predict("in", "--out", OUT, "--patients=p.csv") == 0
    rows = [(r["patient_number"], r["age"], r["your_status"]) for r in rows_of(OUT / "radiographs.csv")]
    assert rows == [("1", "46", "smoker"), ("1", "46", "smoker"), ("2", "", "")]
    said = capsys.readouterr().out
    assert "left out: Last name, Date of birth, patient" in said and "without a row in p.csv: 1" in said
    everything = b"".join(path.read_bytes() for path in OUT.rglob("*") if path.is_file())
    assert b"secret" not in everything.lower() and b"1980-01" not in everything
    assert everything.count(b"smoker") == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,age\nother.png,3\n", "no row for any radiograph"),
        (b"file,age\n00_0.png,3\n00_0.png,4\n", "several different rows"),
        (b"a,b\n1,2\n", "needs a header row"),
        (b"file,age\n\xff\xfe\n", "patients.csv"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_charted(content, message, capsys):
    Path("patients.csv").write_bytes(content)
    chart_these(plain_chart(), arguments=["--patients=patients.csv"], status=1)
    assert message in capsys.readouterr().err and not OUT.exists()


def test_a_table_that_the_user_made_in_an_older_output_folder_is_kept(capsys):
    chart_these(plain_chart())
    (OUT / "radiographs.csv").write_text("file,teeth\na,28\n")
    assert chart_these(plain_chart(), status=1) == [{"file": "a", "teeth": "28"}]
    assert "was not written by" in capsys.readouterr().err


def test_the_report_opens_with_the_prevalence_that_is_chosen(browser):
    chart_these(treated_chart(), treated_chart(), toothless_chart(), classes=[*KINDS, "<b>x"])
    correct("00_0", REVIEW)
    page = browser.new_page()
    page.goto((OUT / "report.html").absolute().as_uri())
    assert page.locator("#prevalence").bounding_box()["y"] < page.locator(".case").first.bounding_box()["y"]

    def shown(number):
        return page.locator(".map:visible g", has=page.locator("title", has_text=f"{number}:")).text_content()

    assert (
        "1 of 3" in shown(36) and "33%" in shown(36) and "2 not reviewed" in page.inner_text(".basis:visible")
    )
    page.locator("label:visible", has_text="Implant").click()
    assert "2 of 3" in shown(46)
    page.select_option("#prevalence select", index=1)
    assert "0 of 1" in shown(36) and page.locator("label:visible", has_text="<b>x").count() == 1
    page.close()
