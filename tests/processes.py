"""Running Python in a fresh process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def start_python(code, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    output, _ = process.communicate(timeout=500)
    assert process.returncode == 0
    return output.strip()


def run_python(code, **variables):
    return output_of(start_python(code, **variables))
