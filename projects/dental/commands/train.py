"""`dental train`, which is also train_net.py."""

import argparse

from dental.engine.job import Job, run_job
from dental.engine.launch import Cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config-file",
        required=True,
        metavar="FILE",
        help="a file, or a shipped name such as fast/panoramic",
    )
    add("--resume", action="store_true", help="go on from the output folder's last checkpoint")
    add("--eval-only", action="store_true", help="only evaluate on data.val")
    add("--num-gpus", type=int, help="GPUs on each machine; without any, CPU processes")
    add("--num-machines", type=int, default=1)
    add("--machine-rank", type=int, default=0, help="this machine's place among them, from 0")
    add("--dist-url", default="auto", help="where the machines meet, as tcp://HOST:PORT")
    add("opts", nargs="*", metavar="KEY=VALUE", help="settings, such as data.train=PATH train.epochs=10")


def run(args: argparse.Namespace) -> int:
    cluster = Cluster(args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)
    run_job(Job(args.config_file, args.opts, args.resume, args.eval_only, cluster))
    return 0
