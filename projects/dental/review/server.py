"""The review page's web application. Its address holds a token, without which it answers nothing."""

import hmac
import json
import os
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request

from dental.errors import DentalError
from dental.labels.parsing import reading
from dental.outputs.case import templates
from dental.outputs.listing import count_to_review
from dental.review.cases import Case, Cases, Outdated
from dental.review.numbering import NumberTaken
from dental.review.refresher import Refresher
from dental.review.view import describe_case, outline_points, picture_of, pose_name

LOOPBACK = "127.0.0.1"
MOST_BYTES = 1 << 20  # Of a request.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-store",  # No radiograph stays in the browser's files.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
TYPES = {".js": "text/javascript", ".css": "text/css"}


def _assets() -> dict[str, Path]:
    shared = Path(__file__).parents[1] / "outputs/templates"
    files = (*Path(__file__).with_name("static").iterdir(), shared / "chart.css", shared / "shared.js")
    return {file.name: file for file in files if file.suffix in TYPES}


def _id_of(stem: str) -> str:
    """Any file name, even one that is not Unicode, as plain text for an address."""
    return os.fsencode(stem).hex()


def _stem_of(case_id: str) -> str:
    with reading("The address"):
        return os.fsdecode(bytes.fromhex(case_id))


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, mimetype="application/json")


def create_app(cases: Cases, refresher: Refresher, token: str, images: Path | None = None) -> Flask:
    app, assets = Flask(__name__, static_folder=None), _assets()
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES

    def described(case: Case) -> dict[str, Any]:
        history = cases.history(case.entry.stem)
        steps = {"canUndo": bool(history.undo), "canRedo": bool(history.redo)}
        return describe_case(case) | steps | {"id": _id_of(case.entry.stem)}

    @app.url_value_preprocessor
    def guard(_: str | None, values: dict[str, Any] | None) -> None:
        """Any port is allowed, for an SSH tunnel. Another host name is a site that points at loopback."""
        host, given = request.headers.get("Host", ""), (values or {}).pop("token", "")
        origin = request.headers.get("Origin", f"http://{host}" if request.method in ("GET", "HEAD") else "")
        if host.partition(":")[0] not in (LOOPBACK, "localhost") or origin != f"http://{host}":
            abort(403, "This page is served only to itself, on this machine.")
        if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
            abort(403, "Open the whole address that `dental review` printed. It is new at each start.")

    @app.after_request
    def secure(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(DentalError)
    def refuse(error: DentalError) -> Response:
        flags = {"outdated": isinstance(error, Outdated), "taken": isinstance(error, NumberTaken)}
        return _json({"error": str(error), **flags}, 409 if any(flags.values()) else 422)

    @app.get("/<token>/")
    def page() -> str:
        return templates("fdi", "dental.review").get_template("review.html").render()

    @app.get("/<token>/static/<name>")
    def asset(name: str) -> Response:
        file = assets.get(name) or abort(404)
        return Response(file.read_bytes(), mimetype=TYPES[file.suffix])

    @app.get("/<token>/cases")
    def queue() -> Response:
        return _json([[_id_of(e.stem), e.name, cases.group(e), e.cause] for e in cases.queue()])

    @app.get("/<token>/status")
    def status() -> Response:
        groups = list(map(cases.group, cases.queue()))
        counts = {
            "toReview": count_to_review(groups),
            "reviewed": groups.count("reviewed"),
            "all": len(groups),
        }
        return _json(counts | {"behind": bool(refresher.first_behind()), "fault": refresher.fault})

    @app.get("/<token>/cases/<case_id>")
    def case(case_id: str) -> Response:
        return _json(described(cases.open(_stem_of(case_id))))

    @app.get("/<token>/cases/<case_id>/picture")
    def picture(case_id: str) -> Response:
        content, original = picture_of(opened := cases.open(_stem_of(case_id)), cases.out, images)
        headers = {"X-Original": str(int(original)), "X-Pose": pose_name(opened.chart)}
        return Response(content, mimetype="image/bmp", headers=headers)

    @app.get("/<token>/cases/<case_id>/points/<key>")
    def points(case_id: str, key: str) -> Response:
        return _json(outline_points(cases.open(_stem_of(case_id)), key))

    @app.post("/<token>/cases/<case_id>")
    def act(case_id: str) -> Response:
        with reading("The request"):
            asked = dict(request.get_json())
            revision = asked.pop("revision")
        changed, message, selected = cases.act(_stem_of(case_id), revision, asked)
        return _json(described(changed) | {"message": message, "selected": selected})

    return app
