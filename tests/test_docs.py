"""The manual's examples, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.application import names, read_report, write_video
from tests.objects.footage import visits

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language, section=None):
    text = (DOCS / page).read_text(encoding="utf-8")
    if section:
        text = text.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *DOCS.glob("*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("page", ["python.md", "examples.md"])
def test_the_python_examples_hold(page):
    blocks = examples(page, "python")
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("bash")), reason="needs jq and bash")
def test_the_recipes_do_what_they_say(here, hopping, monkeypatch):
    write_video("recordings/door.mp4", visits(20, [(5, 15)]))
    write_video("recordings/night/back yard.mp4", hopping.background[None].repeat(5, axis=0))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    for script in examples("batches.md", "sh", "Recipes"):
        shell = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(shell, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, script + done.stderr

    ranking = [line.split("\t")[1] for line in Path("activity.tsv").read_text().splitlines()]
    assert ranking == ["recordings/door.mp4", "recordings/night/back yard.mp4"]
    assert list(map(float, Path("moments.txt").read_text().split())) == [0.5]
    assert Path("trouble.txt").read_text() == ""
    assert names("plates") == ["back yard.png", "door.png"]
    assert len(names("masks/back yard/mask")) == 5
    assert read_report("shared/night/back yard")["input"]["frames"] == 5


def test_the_guides_do_what_they_say(here, command):
    for script in examples("guides.md", "sh"):
        for line in script.replace("\\\n", "").splitlines():
            assert command(*line.split()[1:]).code == 0
    found = {}
    exec("\n".join(examples("guides.md", "python")), found)

    assert names("found/clip/clips") == ["event-0001.mp4"]
    assert read_report("found/clip")["objects"] == 1
    assert 2 < read_report("found/clip")["zones"][0]["seconds"] < 5
    assert found["distance"] > 20
    assert {"clean.mp4", "cutout.mov"} <= set(names("edited/clip"))
