"""The gallery is rebuilt by one command, and the pictures kept with it are up to date."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.viz.tools import texts

GALLERY = Path(__file__).resolve().parents[2] / "viz"


def test_one_command_rebuilds_the_gallery_as_it_is_kept(dot, tmp_path):
    pytest.importorskip("matplotlib")
    subprocess.run([sys.executable, GALLERY / "build.py", tmp_path], check=True)
    kept = sorted(path.name for path in GALLERY.iterdir() if path.suffix in (".svg", ".html"))
    assert sorted(path.name for path in tmp_path.iterdir()) == kept
    for picture in GALLERY.glob("*.svg"):
        # Positions vary with the versions of Graphviz, matplotlib and the fonts; the words do not.
        old, new = (texts(path.read_text("utf-8")) for path in (picture, tmp_path / picture.name))
        assert sorted(old) == sorted(new), f"{picture.name} is out of date: run viz/build.py"
    for lesson in GALLERY.glob("*.html"):
        lasting = r"(?s)<style>.*?</style>|<script>.*?</script>|<h2.*?</h2>"
        old, new = (
            re.findall(lasting, x.read_text("utf-8")) for x in (lesson, tmp_path / lesson.name)
        )
        assert old == new, f"{lesson.name} is out of date: run viz/build.py"
