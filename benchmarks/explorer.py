"""The time from a drag to its redraw, with 100 points in a real browser.

It runs from the pointer's event to the end of the first frame that shows the answer for the new
position. The point is a support vector, so that every step changes the answer.
It needs what `make test-browser` needs: the `browser` extra, and Chromium.
"""

import json
import math
from urllib.parse import quote

import numpy as np

from benchmarks.browser import centre, chromium, served, settle
from benchmarks.measuring import print_table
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


def main():
    rows = []
    with served() as address, chromium() as browser:
        for name, state in cases():
            with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
                page.goto(f"{address}#{quote(json.dumps(state))}")
                settle(page)
                times = np.percentile(list(drag(page)), [50, 90])
            rows.append([name, *(f"{time:.0f} ms" for time in times)])
    print_table("From a drag to its redraw, 100 points", ["problem", "median", "9 in 10"], rows)


if __name__ == "__main__":
    main()
