"""The time from a drag to its redraw, with 100 points in a real browser.

It runs from the pointer's event to the end of the first frame that shows the answer for the new
position. The point is a support vector, so that every step changes the answer.
Then a page of 600 points is opened with nothing compiled. Both need Chromium.
"""

import json
import math
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np

from benchmarks.browser import NoBrowserError, centre, chromium, served, settle
from benchmarks.measuring import duration, print_table
from expfam_cvx.explorer.presets import presets

STEPS, RADIUS = 30, 40
STOPWATCH = """(root) => {
  let start, stop;
  addEventListener("pointermove", (event) => { start = event.timeStamp; }, true);
  const arm = () => { window.lap = new Promise((resolve) => { stop = resolve; }); };
  window.next = async () => { const time = await lap; arm(); return time; };
  arm();
  new MutationObserver(() => {
    if (start === undefined || root.dataset.answer === "outdated") return;
    const [began, painted] = [start, new MessageChannel()];
    start = undefined;
    painted.port1.onmessage = () => stop(performance.now() - began);
    painted.port2.postMessage(null);  // it arrives once this frame is rendered
  }).observe(root, { attributeFilter: ["data-answer"] });
}"""
WATCH = """async (root) => {
  const errors = new Set();
  let notice = null;
  while (root.dataset.answer !== "final") {
    await new Promise((later) => setTimeout(later, 50));
    if (root.querySelector(".notice")?.textContent) notice ??= performance.now();
    for (const note of root.querySelectorAll(".facts p")) errors.add(note.textContent);
  }
  return [notice, performance.now(), errors.size];
}"""


def cases():
    moons = presets()["Two moons"].model_dump()
    soft = moons["settings"][0]
    linear = soft | {"kernel": {"name": "linear"}}
    dense, novelty, tube = (
        soft | {"objective": {"name": name}} for name in ("map", "one-class", "epsilon-tube")
    )
    five = [(x, y, int(np.clip(x / 1.6 + 2.5 + y / 3, 0, 4)), 1) for x, y, _, _ in moons["points"]]
    yield "soft margin, linear", moons | {"settings": [linear]}
    yield "soft margin, RBF", moons
    yield "MAP, RBF", moons | {"settings": [dense]}
    yield "five classes, RBF", moons | {"points": five}
    yield "one-class, RBF", moons | {"settings": [novelty]}
    yield "regression, RBF", moons | {"settings": [tube]}
    yield "soft margin beside MAP, RBF", moons | {"settings": [soft, dense]}


def drag(page):
    """The milliseconds of each step along a circle."""
    x, y = centre(page, "[data-kind=bound], [data-kind=support]")
    page.mouse.move(x, y)
    page.mouse.down()
    page.locator(".explorer").evaluate(STOPWATCH)
    for angle in np.linspace(0, 2 * math.pi, STEPS + 1)[1:]:
        page.mouse.move(x + RADIUS * math.sin(angle), y + RADIUS * (1 - math.cos(angle)))
        yield page.evaluate("next()")


def report(_):
    try:
        with chromium() as browser:
            header = ["problem", "median", "9 in 10"]
            print_table("From a drag to its redraw, 100 points", header, redraws(browser))
            header = ["problem", "to its notice", "to its answer", "errors shown"]
            print_table("The explorer with a cold Numba cache", header, [cold_start(browser)])
    except NoBrowserError as error:
        print(f"\nThe explorer is not measured. {error}")


def opened(browser, address, state):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(f"{address}#{quote(json.dumps(state))}")
    return page


def redraws(browser):
    with served() as address:
        for name, state in cases():
            with opened(browser, address, state) as page:
                settle(page)
                times = np.percentile(list(drag(page)), [50, 90])
            yield [name, *(duration(time / 1000) for time in times)]


def cold_start(browser):
    """The times run from the opening of the page."""
    moons = presets()["Two moons"].model_dump()
    shifts = np.random.default_rng(0).normal(scale=0.2, size=(6, 2)).round(2).tolist()
    points = [(x + dx, y + dy, *rest) for x, y, *rest in moons["points"] for dx, dy in shifts]
    with (
        TemporaryDirectory() as cache,
        served(NUMBA_CACHE_DIR=cache) as address,
        opened(browser, address, moons | {"points": points}) as page,
    ):
        notice, answer, errors = page.locator(".explorer").evaluate(WATCH)
    told = "none" if notice is None else duration(notice / 1000)
    return ["soft margin, RBF, 600 points", told, duration(answer / 1000), str(errors)]


if __name__ == "__main__":
    report(None)
