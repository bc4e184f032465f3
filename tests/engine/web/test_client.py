"""The page in Chromium, against `wuglab serve` on loopback. A script takes the participant's part."""

import shutil
import socket
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from wuglab.stimuli.room import movement

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

PROTOCOL = """
name: scripted
subjects: {kind: human, per_condition: 1, resolution: 256, feedback_seconds: 0.1}
world: {time_limit: 3}
trials:
  naming:
    say: "<i>cow</i>"
    options: {target: {shape: cow}, foil: {shape: mug}}
    correct: target
  memory:
    steps:
      - {show: {sample: {shape: cow}}, say: Remember, seconds: 0.4}
      - {show: {probe: {shape: mug}}, keys: [same, different], correct: different}
      - {say: "How sure?", scale: [1, 7]}
phases:
  - {name: pointing, task: point, trials: [naming], count: 4, message: Willkommen}
  - {name: walking, task: navigate, learning: false, trials: [naming], count: 1}
  - {name: memory, task: point, learning: false, trials: [memory], count: 1, message: Zuletzt}
browser:
  consent: "<script>document.title = 'injected'</script>"
  debriefing: Danke
  completion_code: C0DE1234
  language: de
  text: {agree: Einverstanden, decline: Nein, proceed: Weiter}
"""
RECORD_INSTRUCTIONS = """() => {
  window.instructions = [];
  const main = document.querySelector("main");
  const recordInstruction = () => instructions.push([main.firstChild.textContent, performance.now()]);
  new MutationObserver(recordInstruction).observe(main, { childList: true });
}"""


@pytest.fixture
def served_url(study_runner):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}/"
    path = study_runner.write_file(PROTOCOL)
    run = study_runner.directory / "web"
    command = study_runner.build_command("serve", path, "--out", run, "--port", port, browser__completion_url=url)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout.readline() == f"Serving {url}?PROLIFIC_PID=IDENTIFIER\n"
            yield url, server
        finally:
            server.kill()


def wait_for_screen(page, number):
    page.wait_for_selector(f"main[data-state=response][data-number='{number}']")


def wait_for_prompt(page, text):
    page.locator("main[data-state=prompt]", has_text=text).wait_for()


def test_log_holds_exactly_what_was_pressed(served_url, study_runner):
    url, server = served_url
    run = study_runner.directory / "web"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 360, "height": 640}, has_touch=True)
        page.set_default_timeout(60_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))

        page.goto(f"{url}?PROLIFIC_PID=secret-id")
        wait_for_prompt(page, "<script>")
        page.get_by_role("button", name="Nein").click()
        page.get_by_text("nothing was stored").wait_for()
        assert page.evaluate("localStorage.length") == 0
        assert b"secret-id" not in (run / "participants.sqlite").read_bytes()
        page.reload()
        wait_for_prompt(page, "<script>")
        page.get_by_role("button", name="Einverstanden").click()

        wait_for_prompt(page, "Willkommen")
        page.keyboard.down("2")  # pressed before the frame, and still held after it
        page.keyboard.press("Space")
        wait_for_screen(page, 1)
        expect(page.locator(".instruction")).to_have_text("<i>cow</i>")
        page.keyboard.down("2")
        page.keyboard.up("2")
        page.wait_for_timeout(300)
        page.keyboard.press("1")

        wait_for_screen(page, 2)
        page.evaluate("dispatchEvent(new Event('blur'))")

        def drop_reply(route):
            route.fetch()
            route.abort()

        page.route("**/api/response", drop_reply, times=1)
        page.locator(".frame").click(position={"x": 300, "y": 150})

        wait_for_screen(page, 3)
        frame = page.locator(".frame").get_attribute("src")
        page.reload()
        wait_for_screen(page, 3)
        assert page.locator(".frame").get_attribute("src") == frame
        page.locator(".frame").tap(position={"x": 30, "y": 150})
        wait_for_screen(page, 4)
        page.keyboard.press("ArrowRight")

        wait_for_prompt(page, "Walk up")
        page.get_by_role("button", name="Weiter").tap()
        wait_for_screen(page, 5)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.keyboard.press("ArrowLeft")
        wait_for_screen(page, 6)
        page.get_by_role("button", name="Turn right").tap()
        wait_for_screen(page, 7)
        page.keyboard.press("d")

        wait_for_prompt(page, "Zuletzt")
        page.evaluate(RECORD_INSTRUCTIONS)
        page.keyboard.press("Space")
        wait_for_screen(page, 8)
        (first_instruction, onset_time), (_, offset_time) = page.evaluate("instructions")
        assert first_instruction == "Remember" and offset_time - onset_time > 350
        page.get_by_role("button", name="different").click()
        wait_for_screen(page, 9)
        page.keyboard.press("6")

        wait_for_prompt(page, "C0DE1234")
        assert page.evaluate("[document.title, document.documentElement.lang]") == ["Study", "de"]
        page.get_by_role("button", name="Weiter").click()
        page.wait_for_url(url)
        page.get_by_text("This link is incomplete").wait_for()
        page.goto(f"{url}?PROLIFIC_PID=other-id")
        page.get_by_text("This study is full").wait_for()
        assert not errors

    server.terminate()
    output = server.communicate()[0]
    assert server.returncode == 0 and "1 complete" in output
    assert "secret-id" not in output and "127.0.0.1" not in output
    trials = study_runner.query_rows(run, "SELECT side, moves, milliseconds FROM trials ORDER BY trial")
    assert [side for side, *_ in trials[:4]] == [0, 1, 0, 1]
    assert trials[0][2] >= 280
    assert trials[4][1] == f"{movement.TURN_LEFT}{movement.TURN_RIGHT}{movement.STEP_RIGHT}"
    assert study_runner.query_rows(run, "SELECT trial, device, focus_losses, resumed FROM inputs") == [
        (1, "keyboard", 0, 0),
        (2, "mouse", 1, 0),
        (3, "touch", 0, 1),
        (4, "keyboard", 0, 0),
        (5, "keyboard", 0, 0),
        (5, "touch", 0, 0),
        (5, "keyboard", 0, 0),
        (6, "mouse", 0, 0),
        (6, "keyboard", 0, 0),
    ]
    query = "SELECT choice FROM responses WHERE trial = 6 ORDER BY step"
    assert study_runner.query_rows(run, query) == [("different",), ("6",)]
