"""`dental export`."""

import argparse
from pathlib import Path

from dental.export.onnx_file import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run",
        type=Path,
        metavar="RUN_DIR",
        help="a run folder, or one checkpoint in it such as model_best.pth",
    )
    add("opts", nargs="*", metavar="test.KEY=VALUE", help="chart settings, such as test.second_look=false")
    add("--out", type=Path, required=True, metavar="MODEL.onnx")
    add(
        "--findings-from",
        default="",
        metavar="MODEL",
        help="add the finding head of this model, of `shipped` or of `shipped-bitewing`",
    )
    add("--half", action="store_true", help="store the weights as float16, in a file of half the size")
    add(
        "--check-on",
        type=Path,
        nargs="+",
        default=[],
        metavar="IMAGE",
        help="default: some of the run's data.val",
    )


def run(args: argparse.Namespace) -> int:
    compared = export(args.run, args.out, args.check_on, args.opts, args.findings_from, args.half)
    print(
        f"Wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB). Matches PyTorch on {compared} pictures."
    )
    return 0
