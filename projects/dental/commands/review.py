"""`dental review`: correct charts in a browser, or take corrections from LabelMe."""

import argparse
import logging
import os
import secrets
import signal
import sys
import threading
import webbrowser
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from dental.errors import DentalError
from dental.outputs.listing import count_to_review
from dental.review.cases import Cases
from dental.review.refresher import Refresher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help="a folder that `dental predict` wrote")
    add("--from-labelme", action="store_true", help="take the corrections in OUT/labelme/, without a browser")
    add("--images", type=Path, metavar="DIR", help="where the radiographs are, if they have moved")
    add("--port", type=int, default=0, metavar="N", help="on this machine alone (default: any free one)")
    add("--no-browser", action="store_true", help="only print the page's address")


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.port < 1 << 16:
        raise DentalError(f"--port is {args.port}, and must be from 1 to 65535.")
    if args.images and not args.images.is_dir():
        raise DentalError(f"{args.images}: no such folder.")
    with ExitStack() as cleanup:
        cases = Cases(args.out, cleanup)
        refresher = Refresher(cases, cleanup)
        status = _import(cases) if args.from_labelme else _serve(cases, refresher, args)
        if refresher.first_behind():
            print("Bringing the tables and the report up to date…", flush=True)
        refresher.stop()
        try:
            refresher.catch_up()
        except DentalError as error:
            raise DentalError(
                f"{error}\nThe corrections are saved, and reach the tables at the next `dental review`."
            ) from error
        groups = list(map(cases.group, cases.queue()))
        print(
            f"Reviewed: {groups.count('reviewed')} of {len(groups)}. To review: {count_to_review(groups)[0]}."
        )
    return status


def _import(cases: Cases) -> int:
    from dental.review.from_labelme import REFUSED, take_corrections

    counts: Counter[str] = Counter()
    for outcome, message in take_corrections(cases):
        counts[outcome] += 1
        if message:
            print(f"error: {message}", file=sys.stderr)
    print(f"LabelMe files: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}.")
    return int(REFUSED in counts)


def _serve(cases: Cases, refresher: Refresher, args: argparse.Namespace) -> int:
    from waitress.server import BaseWSGIServer, create_server

    from dental.review.server import LOOPBACK, MOST_BYTES, create_app

    token = secrets.token_urlsafe(24)
    app = create_app(cases, refresher, token, args.images)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        # Its buffers stay in memory, so that no radiograph reaches a temporary file.
        server = create_server(
            app, host=LOOPBACK, port=args.port, max_request_body_size=MOST_BYTES, outbuf_overflow=1 << 28
        )
    except OSError as error:
        raise DentalError(f"port {args.port}: {error.strerror}. Choose another --port.") from error
    assert isinstance(server, BaseWSGIServer) and server.socket  # As it has one address.
    # Closing the terminal ends it as Ctrl+C does, with the tables up to date.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"}.intersection(dir(signal)):
        if name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` asks.
            signal.signal(getattr(signal, name), signal.default_int_handler)
    refresher.start()
    address = f"http://{LOOPBACK}:{server.socket.getsockname()[1]}/{token}/"
    print(f"Open {address}\nEach change is saved at once. Ctrl+C here ends the review.", flush=True)
    # Without a screen, a text browser would take over the terminal.
    if not args.no_browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.run()
    return 0
