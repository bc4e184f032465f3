"""Compares logged response times with scripted delays in Chromium, on loopback. Run it on an idle machine.

    python benchmarks/web_timing.py

Each delay runs from the frame's presentation, as the browser's Element Timing API reports it, to the key event.
The page does not use that API. A display and a keyboard add latencies that this does not measure.
"""

import asyncio
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.async_api import async_playwright
from web_load import PROTOCOL, Server

from wuglab import api

DELAY_SECONDS = np.linspace(0.2, 0.6, 20)
MAX_SECONDS = 300
RECORD_DELAYS = """() => {
  let renderTime = NaN;
  window.delays = [];
  const markFrame = () => document.querySelector(".frame")?.setAttribute("elementtiming", "frame");
  new MutationObserver(markFrame).observe(document.querySelector("main"), { childList: true });
  new PerformanceObserver((list) => (renderTime = list.getEntries().at(-1).renderTime)).observe({ type: "element" });
  addEventListener("keydown", (event) => {
    if (event.key === "1") delays.push(event.timeStamp - renderTime);
    renderTime = NaN;
  });
}"""


async def measure_delays(server: Server) -> list[float]:
    """Take the study, and return each trial's delay in milliseconds."""
    try:
        async with asyncio.timeout(MAX_SECONDS), async_playwright() as playwright:
            await server.start_process()
            browser = await playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            )
            page = await browser.new_page()
            await page.goto(f"http://127.0.0.1:{server.port}/?PROLIFIC_PID=scripted")
            await page.evaluate(RECORD_DELAYS)
            for label in "I agree to take part", "Continue":
                await page.locator("main[data-state=prompt]").get_by_role("button", name=label).click()
            for number, seconds in enumerate(DELAY_SECONDS, 1):
                await page.wait_for_selector(f"main[data-state=response][data-number='{number}']")
                await asyncio.sleep(seconds)
                await page.keyboard.press("1")
            await page.wait_for_selector("main[data-state=ended]")
            return await page.evaluate("delays")
    finally:
        await server.stop_process(is_graceful=True)


def main() -> None:
    with TemporaryDirectory() as directory:
        protocol_path = Path(directory, "study.yaml")
        protocol_path.write_text(PROTOCOL, encoding="utf-8")
        run_directory = Path(directory, "run")
        flags = ["--out", str(run_directory), f"--set=phases.training.count={len(DELAY_SECONDS)}"]
        delays = asyncio.run(measure_delays(Server([str(protocol_path), *flags])))
        logged = api.sql(run_directory, "SELECT milliseconds FROM trials ORDER BY trial")["milliseconds"]
    errors = (logged - np.array(delays, float)).dropna()
    print(f"Logged time minus delay, over {len(errors)} trials: mean {errors.mean():.1f} ms, SD {errors.std():.1f} ms.")


if __name__ == "__main__":
    main()
