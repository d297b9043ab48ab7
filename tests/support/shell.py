"""The real mim."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def mim(folder, *arguments):
    """Runs outside the checkout, so that it uses the installed package."""
    program = Path(sys.executable).with_name("mim")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
    # Given a package that is absent, mim would offer to fetch one of that name.
    if subprocess.run([sys.executable, "-c", "import mmgvps"], **options).returncode:
        pytest.skip("mim needs mmgvps installed; `make test` does that")
    done = subprocess.run([program, *map(str, arguments)], timeout=400, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
