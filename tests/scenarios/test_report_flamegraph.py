"""The flame graph, used in a real browser."""

import os
import shutil
from typing import Any, Iterator

import pytest

from support import huge_function
from support.perf_writer import Event
from support.reports import HOSTILE_NAMES, hostile_recording, random_recording
from support.sandbox import Sandbox

pytestmark = pytest.mark.full
webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
ROW_HEIGHT = 18
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1000,600"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("chromium or chromedriver is not installed")
    box = Sandbox(tmp_path_factory.mktemp("browser"))
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS.split(), f"--user-data-dir={box.folder / 'profile'}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    service = webdriver.chrome.service.Service(driver, env=box.env)
    with webdriver.Chrome(service=service, options=options) as session:
        yield session


def script_errors(browser: Any) -> list[Any]:
    return [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


class Page:
    def __init__(self, browser: Any, box: Sandbox) -> None:
        box.run("dbgreport", "--format", "flamegraph", "-o", "flame.html")
        self.browser = browser
        browser.get((box.folder / "flame.html").as_uri())

    def element(self, name: str) -> Any:
        return self.browser.find_element("id", name)

    def text(self, name: str) -> str:
        return str(self.element(name).text)

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def point(self, share: float, depth: int) -> Any:
        """Moves the mouse to that share of the width, in that row."""
        area = self.element("canvas").rect
        actions = webdriver.ActionChains(self.browser)
        x, y = area["x"] + share * area["width"], area["y"] + (depth + 0.5) * ROW_HEIGHT
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(y))
        return actions

    def tooltip(self, share: float, depth: int) -> str:
        self.point(share, depth).perform()
        return self.text("tooltip")

    def colour(self, share: float, depth: int) -> list[int]:
        script = """const canvas = document.getElementById('canvas');
            return [...canvas.getContext('2d').getImageData(
                arguments[0] * canvas.width, arguments[1], 1, 1).data].slice(0, 3)"""
        return list(self.browser.execute_script(script, share, depth * ROW_HEIGHT + 1))

    def choose(self, name: str, label: str) -> None:
        options = self.element(name).find_elements("tag name", "option")
        next(option for option in options if option.text.startswith(label)).click()


@pytest.fixture
def page(browser: Any, box: Sandbox) -> Iterator[Page]:
    """Under main: step_1 has 50%, step_2 30% in another thread, and the kernel 20%."""
    program = huge_function.build(box, 4)
    data = program.recording(Event(), Event(name="faults", config=2))
    data.comm(7, "worker", tid=8)
    data.kernel()
    caller = program.starts["main"] + 5
    for step, period, tid, event in (1, 50, 7, 0), (2, 30, 8, 0), (3, 1, 7, 1):
        ip = program.starts["huge"] + step * huge_function.CALL_SIZE
        data.sample(7, ip, user=[ip, caller], period=period, tid=tid, event=event)
    data.sample(7, 0xFFFFFFFF81000100, user=[caller - 1], period=20)
    data.write(box.folder / "perf.data")
    yield Page(browser, box)
    assert not script_errors(browser)


def test_tooltips_and_zoom(page: Page) -> None:
    tooltip = page.tooltip(0.7, 3)
    assert tooltip.startswith("step_2\n30.00%, 1 sample\ninlined, in huge\n")
    assert tooltip.endswith("/steps.h:3")
    assert "/huge.c:2 (62.50%)" in page.tooltip(0.1, 2)
    page.point(0.7, 3).click().perform()
    assert page.tooltip(0.1, 3).startswith("step_2")
    page.element("reset").click()
    assert page.tooltip(0.1, 3).startswith("step_1")


def test_search_gives_the_matched_share(page: Page) -> None:
    plain = page.colour(0.7, 3)
    for text, share in ("step_2", "30.00%"), ("huge|step", "80.00%"), ("(", "0.00%"):
        page.press("/", text, Keys.ENTER)
        assert page.text("matched") == f"Matched: {share}"
        assert page.colour(0.7, 3) != plain
    page.press(Keys.ESCAPE)
    assert page.text("matched") == "" and page.colour(0.7, 3) == plain


def test_keyboard_and_inverted_view(page: Page) -> None:
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.text("status").startswith("step_2")
    page.press(Keys.ENTER)
    assert page.tooltip(0.1, 3).startswith("step_2")
    page.press(Keys.ESCAPE, "i")
    assert page.tooltip(0.1, 1).startswith("step_1\n50.00%")
    assert page.tooltip(0.7, 2).startswith("huge\n30.00%")
    assert page.tooltip(0.9, 2).startswith("main\n20.00%")


def test_choice_of_thread_and_event(page: Page) -> None:
    page.choose("thread", "worker 8 (30.00%)")
    assert page.tooltip(0.1, 3).startswith("step_2\n100.00%")
    page.choose("event", "faults")
    assert page.tooltip(0.1, 3).startswith("step_3\n100.00%")


def test_kinds_of_frame_differ_in_both_themes(page: Page) -> None:
    brightness = []
    for _ in "light", "dark":
        user, inlined, kernel = page.colour(0.7, 2), page.colour(0.7, 3), page.colour(0.97, 2)
        assert [rgb.index(max(rgb)) for rgb in (user, inlined, kernel)] == [0, 1, 2]
        brightness.append(sum(user))
        page.press("d")
    assert abs(brightness[0] - brightness[1]) > 200


def test_names_stay_text(browser: Any, box: Sandbox) -> None:
    hostile_recording(box)
    page = Page(browser, box)
    for index in 0, 1:
        assert page.tooltip((index + 0.5) / len(HOSTILE_NAMES), 2).startswith(HOSTILE_NAMES[index])
    assert browser.title.startswith("Flame graph") and not script_errors(browser)


def test_only_what_can_be_seen_of_200000_nodes_is_laid_out(browser: Any, box: Sandbox) -> None:
    random_recording(box, functions=50, samples=12_000, depth=20)
    page = Page(browser, box)
    assert browser.execute_script("return nodeCount") > 200_000
    for _ in "normal", "inverted":
        assert 50 < browser.execute_script("return state.rows.flat().length") < 5_000
        page.press("i")
    assert page.text("status").startswith("all · 100.00%, 12,000 samples")
