"""What the review server answers, and to whom."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

from dental.errors import DentalError
from dental.review.cases import Cases
from dental.review.refresher import Refresher
from dental.review.server import create_app
from test_outputs import picture, predict
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_read_dicom import dataset, saved

CASE = f"/token/cases/{b'a'.hex()}"
OWN = {"Origin": "http://localhost"}


@pytest.fixture
def serve():
    with ExitStack() as cleanup:

        def client(images=None):
            cleanup.close()
            cases = Cases(OUT, cleanup)
            return create_app(cases, Refresher(cases, cleanup), "token", images).test_client()

        predict(picture(Path("in/a.png"), 70, (3000, 1500)), "--out", OUT)
        yield client


def shown(response):
    return cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_UNCHANGED)


@pytest.mark.parametrize(
    "path", ["/", "/cases", "/wrong/", "/wrong/cases", "/tökén/status", "/wrong/static/review.js"]
)
def test_nothing_is_served_without_the_token(serve, path):
    response = serve().get(path)
    assert response.status_code == 403 and b"a.png" not in response.data


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://localhost:9"},
        {"Origin": "http://site.test"},
        {"Origin": "http://site.test", "Host": "site.test"},
        {"Origin": "http://localhost.site.test", "Host": "localhost.site.test"},
    ],
)
def test_another_site_changes_nothing_even_with_the_token(serve, headers):
    client = serve()
    asked = {"action": "remove", "key": "11", "revision": client.get(CASE).json["revision"]}
    assert client.post(CASE, json=asked, headers=headers).status_code == 403
    assert not headers or client.get(CASE, headers=headers).status_code == 403
    assert not (OUT / "corrected-charts").exists()
    assert client.post(CASE, json=asked, headers=OWN).status_code == 200


def test_only_listed_charts_and_the_page_s_own_files_are_served(serve):
    Path("secret.json").write_bytes((OUT / "charts/a.json").read_bytes())
    client = serve()
    for path in (
        f"cases/{b'../../secret'.hex()}",
        "cases/zz",
        "static/..%2Fserver.py",
        "static/report.js",
        "teeth.csv",
    ):
        assert client.get(f"/token/{path}").status_code in (403, 404, 422)
    assert client.get("/token/static/review.js").headers["Cache-Control"] == "no-store"


def test_an_altered_folder_leads_to_no_other_file(serve):
    private = picture(Path("private.png"), 200).resolve()
    chart = json.loads((OUT / "charts/a.json").read_bytes())
    (OUT / "charts/a.json").write_text(json.dumps(chart | {"file_name": str(private)}))
    (OUT / "previews/a.jpg").unlink()
    (OUT / "previews/a.jpg").symlink_to(private)
    assert serve().get(f"{CASE}/picture").status_code == 422
    listing = OUT / "listing.json"
    listing.write_text(listing.read_text().replace('"stem": "a"', '"stem": "../../a"'))
    with pytest.raises(DentalError, match="has been altered"):
        serve()


def test_the_picture_is_the_original_or_says_that_it_is_not(serve):
    response = serve().get(f"{CASE}/picture")
    assert response.headers["X-Original"] == "1" and np.array_equal(
        shown(response), np.full((1500, 3000), 70)
    )
    Path("in").rename("moved")
    picture(Path("in/a.png"), 200, (3000, 1500))
    response = serve().get(f"{CASE}/picture")
    assert response.headers["X-Original"] == "0" and shown(response).mean() == 70
    assert serve(Path("moved")).get(f"{CASE}/picture").headers["X-Original"] == "1"


def test_a_dicom_file_with_an_odd_name_opens_without_its_header(serve):
    name = os.fsdecode(b"caf\xe9 #1")
    Path("in", name).write_bytes(saved(dataset(np.tile(np.arange(640, dtype=np.uint16), (320, 1)))))
    predict("in", "--out", OUT)
    client = serve()
    case = next(f"/token/cases/{row[0]}" for row in client.get("/token/cases").json if row[1] == name)
    asked = {"action": "review", "reviewed": True, "revision": client.get(case).json["revision"]}
    answers = client.post(case, json=asked, headers=OWN), client.get(f"{case}/picture")
    assert shown(answers[1]).shape == (320, 640) and answers[0].json["group"] == "reviewed"
    assert not any(b"secret" in answer.data.lower() for answer in answers)


@pytest.mark.parametrize(
    ("body", "status"), [(b"{", 400), (b"[1]", 422), (b"{}", 422), (b" " * (2 << 20), 413)], ids=range(4)
)
def test_a_bad_body_is_refused(serve, body, status):
    assert serve().post(CASE, data=body, content_type="application/json", headers=OWN).status_code == status
