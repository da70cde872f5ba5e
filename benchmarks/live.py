"""Time the live page in Chromium, from the end of a stroke to the repainted page.

python -m benchmarks.live runs/cnn-1
"""

import os
import shutil
import sys

import numpy as np
from playwright.sync_api import sync_playwright

import tfraw

STROKES = 60
# From the last movement of the pen to the frame after the one that shows its answer.
_WATCH = """() => {
  window.delays = [];
  document.addEventListener("pointermove", (event) => (window.moved = event.timeStamp), true);
  document.addEventListener("answered", () => requestAnimationFrame(() =>
    setTimeout(() => delays.push([moved, performance.now() - moved]))));
}"""


def main() -> None:
    random, delays = np.random.default_rng(0), []
    with tfraw.live(sys.argv[1]) as live, sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.goto(live.url)
        page.wait_for_selector("#curves")
        page.evaluate(_WATCH)
        box = page.locator("#canvas").bounding_box()
        for _ in range(3 + STROKES):
            page.click("#clear")
            points = random.uniform(40, 240, [6, 2]) + np.array([box["x"], box["y"]])
            page.mouse.move(*points[0])
            page.mouse.down()
            for point in points[1:]:
                page.mouse.move(*point)
            page.mouse.up()
            page.wait_for_function("() => !isAsking && delays.at(-1)?.[0] === moved")
            page.wait_for_timeout(50)
            delays.append(page.evaluate("delays.at(-1)[1]"))
    median, worst = np.percentile(delays[3:], [50, 95])
    print(f"{STROKES} strokes: median {median:.0f} ms, 95th percentile {worst:.0f} ms")


if __name__ == "__main__":
    main()
