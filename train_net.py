#!/usr/bin/env python
"""Train, pre-train or evaluate from a lazy config. An installed package offers the same as `dental train`."""

import sys

from dental.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
