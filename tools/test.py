"""The script that `mim test mmgvps` runs."""

import sys

from mmgvps.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
