"""Rebuild every picture of the gallery: python viz/build.py [FOLDER]

Each other script here is a plain program that saves its picture in the current folder. They need
Graphviz and matplotlib.
"""

import contextlib
import runpy
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1] if len(sys.argv) > 1 else HERE):
        for script in sorted(HERE.glob("*.py")):
            if script.name != "build.py":
                runpy.run_path(str(script))
                print(f"Ran {script.name}")
