"""The script that `mim train mmgvps` runs."""

import sys

from mmgvps.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
