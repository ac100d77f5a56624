"""report.html and index.html, as a browser shows them."""

import base64
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from rpca_video.cli import run
from rpca_video.output.html import thumbnails
from tests.application import read_report
from tests.objects.footage import visits
from tests.scenes.footage import place, tour

ODD_NAME = """<img src=x onerror=alert(1)> & "it's" #1 100% {{ 7 }} $x$"""


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """The results of a clip with two scenes, a still one, and a broken one."""
    root = tmp_path_factory.mktemp("pages")
    (root / "in").mkdir()
    np.save(root / "in" / f"{ODD_NAME}.npy", tour((1, 101), (2, 25), (1, 140))[0])
    np.save(root / "in/still.npy", np.array([place(1)] * 4))
    (root / "in/<b>broken.mp4").write_bytes(b"not a video")
    arguments = ["separate", root / "in", "-o", root / "out", "--write", "html", "--max-iter", 2]
    assert run([*map(str, arguments), "-q"]) == 1
    return root / "out"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test if a page errs, or asks for anything but pages."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def picture(image):
    content = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def test_scrubbing_reaches_every_scene(batch, page):
    page.goto((batch / ODD_NAME / "report.html").as_uri())
    last = int(page.locator("#scrub").get_attribute("max"))
    assert thumbnails.MOST_THUMBNAILS / 2 <= last <= thumbnails.MOST_THUMBNAILS + 2
    for position, caption, scene in [(0, "Frame 1 at 0:00.00", 1), (26, "Frame 102 at 0:04.04", 2)]:
        page.locator("#scrub").fill(str(position))
        assert page.inner_text("#caption").startswith(f"{caption}, scene {scene}")
        assert (
            np.abs(picture(page.get_by_alt_text("Background", exact=True)) - place(scene)).mean()
            < 6
        )
        assert picture(page.get_by_alt_text("Foreground", exact=True)).mean() < 10
    page.click("#play")
    page.locator("#caption", has_not_text="Frame 102").wait_for()


def test_the_page_shows_plates_components_and_warnings_and_names_stay_text(batch, page):
    page.goto((batch / ODD_NAME / "report.html").as_uri())
    assert page.inner_text("h1") == f"{ODD_NAME}.npy"
    assert f"{ODD_NAME}.npy" in shlex.split(page.inner_text("#command"))[2]
    assert "did not converge in 2 iterations" in page.inner_text("#warnings")
    assert "may not have worked" in page.inner_text("#verdict")
    captions = page.locator("#plates figcaption").all_inner_texts()
    assert [caption.strip() for caption in captions] == [
        "Scene 1, 241 frames",
        "Scene 2, 25 frames",
    ]
    first = picture(page.locator("#components img").first)
    difference = place(1).astype(int) - place(2)
    assert abs(np.corrcoef(first.ravel(), difference.ravel())[0, 1]) > 0.9


@pytest.mark.parametrize("width", [360, 1400])
@pytest.mark.parametrize("name", [f"{ODD_NAME}/report.html", "still/report.html", "index.html"])
def test_pages_fit_the_screen_with_every_picture_drawn(batch, page, name, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((batch / name).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")


def test_the_index_sorts_by_activity_and_links_to_the_pages(batch, page):
    def names():
        cells = page.locator("tbody td:nth-child(2)").all_inner_texts()
        return [Path(cell.splitlines()[0]).stem for cell in cells]

    page.goto((batch / "index.html").as_uri())
    assert names() == [ODD_NAME, "still", "<b>broken"]
    assert page.locator("img").count() == 2
    page.get_by_role("button", name="Activity").click(click_count=2)
    assert names() == ["<b>broken", "still", ODD_NAME]
    page.get_by_role("link").last.click()
    assert page.inner_text("h1") == f"{ODD_NAME}.npy"


@pytest.mark.parametrize("options", ["--method online --gray", "--method mc --missing value:0"])
def test_the_command_on_the_page_is_the_one_that_made_it(command, hopping_video, page, options):
    made = command("separate", hopping_video, "-o", "a b", "--write", "html", *options.split())
    assert made.code == 0
    assert "report.html" in read_report("a b/clip")["files"]
    page.goto(Path("a b/clip/report.html").absolute().as_uri())
    assert "skipped" in command(*shlex.split(page.inner_text("#command"))[1:]).out


def test_a_foreign_index_is_kept(command, hopping_video):
    Path("separated").mkdir()
    Path("separated/index.html").write_text("mine")
    shutil.copy(hopping_video, "other.mp4")
    done = command("separate", hopping_video, "other.mp4", "--write", "html")
    assert done.code == 1
    assert "index.html was not written by rpca-video" in done.err
    assert Path("separated/index.html").read_text() == "mine"


def test_a_long_clip_opens_on_its_brief_event_and_a_click_goes_to_another(command, page):
    np.save("night.npy", visits(3000, [(1500, 1516), (2500, 2516)]))
    options = "--start", "20", "--write", "html,clips", "--zone", "<b>&=0,0,30,48"
    assert command("events", "night.npy", *options).code == 0
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(Path("separated/night/report.html").absolute().as_uri())

    assert page.inner_text("#verdict").startswith("2 events, with 2 objects. The separation worked")
    assert " at 1:00." in page.inner_text("#caption")
    assert page.locator("#boxes div").all_inner_texts() == ["1"]
    assert "1:40.00 to 1:40.64" in page.locator("#events li").last.inner_text()
    assert page.locator("#zones td").first.inner_text() == "<b>&"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    chart = page.locator("#timeline")
    chart.click(position={"x": 0.78 * chart.bounding_box()["width"], "y": 20})
    assert page.locator("#boxes div").all_inner_texts() == ["2"]
    page.locator("#events button").first.click()
    assert " at 1:00." in page.inner_text("#caption")
    links = [link.get_attribute("href") for link in page.get_by_role("link").all()]
    assert "clips/event-0002.mp4" in links
    assert all(Path("separated/night", link).exists() for link in links)
    assert "skipped" in command(*shlex.split(page.inner_text("#command"))[1:]).out
