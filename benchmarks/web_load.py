"""Sends scripted participants to `wuglab serve` on loopback, kills the server, and compares the log with what was sent.

    python benchmarks/web_load.py --participants 100 --kills 10

A fifth of the first arrivals drop out, and later arrivals refill their slots. The latency is from sending a response to
holding the next frame; a request that a kill interrupted is left out. The responses are scripted, so the run directory
is temporary. The exit status is 1 if a response was lost or duplicated, or if the conditions are unbalanced.
"""

import argparse
import asyncio
import random
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import httpx2
import numpy as np

from wuglab import api

PROTOCOL = """
name: scripted-load-test
factors: {group: [a, b]}
sets: {objects: [cow, mug, hat]}
trials:
  naming:
    each: {s: objects}
    say: "{s}"
    options:
      target: {shape: $s}
      foil: {shape: {from: objects, except: $s}}
    correct: target
phases:
  - {name: training, task: point, trials: [naming]}
browser: {consent: Scripted participants only., completion_code: SCRIPTED, arrivals_per_minute: 1000}
"""
MAX_PARTICIPANT_COUNT = 200
DROPOUT_INTERVAL = 5
RETRY_SECONDS = 0.2


@dataclass
class Tally:
    acknowledged_controls: dict[int, list[int]] = field(default_factory=dict)
    """By participant index, which is also sent as the response time to identify the participant's rows."""
    latencies: list[float] = field(default_factory=list)

    @property
    def response_count(self) -> int:
        return sum(map(len, self.acknowledged_controls.values()))


class Server:
    """A child process that keeps its port across restarts."""

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.port = 0
        self.process: asyncio.subprocess.Process | None = None

    async def start_process(self) -> None:
        command = [sys.executable, "-m", "wuglab.cli", "serve", *self.arguments, "--port", str(self.port)]
        self.process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        assert self.process.stdout
        line = (await self.process.stdout.readline()).decode()
        if not line:
            raise RuntimeError("the server did not start")
        self.port = urlsplit(line.split()[1]).port

    async def stop_process(self, is_graceful: bool) -> None:
        if self.process and self.process.returncode is None:
            (self.process.terminate if is_graceful else self.process.kill)()
            await self.process.wait()


async def send_request(
    client: httpx2.AsyncClient, path: str, token: str, body: dict[str, Any] | None, latencies: list[float]
) -> dict[str, Any]:
    """Retry as the page does, and append the latency to `latencies` if the first attempt succeeds."""
    while True:
        start_time = time.perf_counter()
        try:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            reply = await client.request("POST" if body else "GET", f"/api/{path}", headers=headers, json=body)
            if reply.status_code < 500 and reply.status_code != 429:
                latencies.append(time.perf_counter() - start_time)
                return reply.json()
        except httpx2.TransportError:
            pass
        latencies = []
        await asyncio.sleep(RETRY_SECONDS)


async def run_participant(
    client: httpx2.AsyncClient, index: int, response_limit: int, response_seconds: float, tally: Tally
) -> None:
    rng = random.Random(index)
    token = (await send_request(client, "study", "", None, []))["token"]
    body = {"consent": True, "identifier": f"scripted-{index}"}
    while (state := await send_request(client, "session", token, body, [])).get("refusal") == "full":
        await asyncio.sleep(1)
    controls = tally.acknowledged_controls[index] = []
    while "screen" in state and len(controls) < response_limit:
        await asyncio.sleep(rng.uniform(0.5, 1.5) * response_seconds)
        control = rng.randrange(2)
        body = {"number": len(controls) + 1, "control": control, "milliseconds": index}
        body |= {"device": "keyboard", "focus_losses": 0, "resumed": False}
        state = await send_request(client, "response", token, body, tally.latencies)
        if "refusal" in state:
            raise RuntimeError(f"participant {index} was refused: {state['refusal']}. Raise --timeout-seconds.")
        controls.append(control)


async def kill_repeatedly(server: Server, tally: Tally, kill_count: int, response_count: int) -> None:
    """Kill and restart the server `kill_count` times, evenly over the first `response_count` responses."""
    for kill_number in range(1, kill_count + 1):
        while tally.response_count < response_count * kill_number / (kill_count + 1):
            await asyncio.sleep(0.003)
        await server.stop_process(is_graceful=False)
        await server.start_process()


async def collect_responses(server: Server, options: argparse.Namespace) -> Tally:
    tally = Tally()
    limits = [
        options.trials // 2 if index % DROPOUT_INTERVAL == 0 else options.trials
        for index in range(options.participants)
    ]
    late_count = len(limits[::DROPOUT_INTERVAL])
    try:
        async with asyncio.timeout(options.max_seconds):
            await server.start_process()
            client = httpx2.AsyncClient(
                base_url=f"http://127.0.0.1:{server.port}",
                timeout=60,
                trust_env=False,
                limits=httpx2.Limits(max_connections=None),
            )
            async with client, asyncio.TaskGroup() as tasks:
                tasks.create_task(kill_repeatedly(server, tally, options.kills, sum(limits)))
                for index, limit in enumerate(limits + [options.trials] * late_count):
                    while index == len(limits) and len(tally.acknowledged_controls) < len(limits):
                        await asyncio.sleep(RETRY_SECONDS)
                    tasks.create_task(run_participant(client, index, limit, options.response_seconds, tally))
            await server.stop_process(is_graceful=True)
    finally:
        await server.stop_process(is_graceful=False)
    return tally


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--participants", type=int, default=100, help="an even number")
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--response-seconds", type=float, default=2, help="the mean time between responses")
    parser.add_argument("--timeout-seconds", type=float, default=30, help="the time after which a slot expires")
    parser.add_argument("--max-seconds", type=float, default=900, help="the limit on the whole benchmark")
    options = parser.parse_args()
    if options.participants % 2 or not 2 <= options.participants <= MAX_PARTICIPANT_COUNT or options.trials < 2:
        parser.error(f"--participants must be even and from 2 to {MAX_PARTICIPANT_COUNT}, and --trials at least 2")
    return options


def main() -> int:
    options = parse_options()
    overrides = {
        "subjects.per_condition": options.participants // 2,
        "phases.training.count": options.trials,
        "browser.timeout_minutes": options.timeout_seconds / 60,
    }
    with TemporaryDirectory() as directory:
        protocol_path = Path(directory, "study.yaml")
        protocol_path.write_text(PROTOCOL, encoding="utf-8")
        run_directory = Path(directory, "run")
        flags = [f"--set={key}={value}" for key, value in overrides.items()]
        server = Server([str(protocol_path), "--out", str(run_directory), *flags])
        tally = asyncio.run(collect_responses(server, options))
        trials = api.sql(run_directory, "SELECT milliseconds, side FROM trials ORDER BY subject, trial")
        subjects = api.sql(run_directory, "SELECT condition, status FROM subjects")
    logged_controls = trials.groupby("milliseconds")["side"].agg(list).to_dict()
    is_exact = logged_controls == tally.acknowledged_controls
    complete_counts = subjects[subjects["status"] == "complete"]["condition"].value_counts().to_dict()
    is_balanced = complete_counts == dict.fromkeys("ab", options.participants // 2)
    print(f"{tally.response_count:,} responses acknowledged and {len(trials):,} logged, with {options.kills} kills.")
    print(f"The log {'equals' if is_exact else 'DIFFERS FROM'} what was sent.")
    print(f"Complete by condition: {complete_counts}. Abandoned: {(subjects['status'] == 'abandoned').sum()}.")
    median, upper = np.percentile(tally.latencies, [50, 95]) * 1000
    print(f"Next frame: median {median:.0f} ms, 95th percentile {upper:.0f} ms.")
    return int(not (is_exact and is_balanced))


if __name__ == "__main__":
    sys.exit(main())
