"""Replies from an OpenAI-compatible chat server. Each is stored on arrival, so that it is requested only once."""

import base64
import hashlib
import io
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import requests
from PIL import Image
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from wuglab.common.atomic_write import write_atomically
from wuglab.common.errors import InputError
from wuglab.subjects.pretrained.prompts import Prompt
from wuglab.subjects.pretrained.settings import PretrainedSettings

URL_VARIABLE = "WUGLAB_SERVER_URL"
KEY_VARIABLE = "WUGLAB_SERVER_KEY"
BACKOFF_SECONDS = 1.0
"""The first retry is immediate. Retry n waits this times 2 ** (n - 1), unless the server sends Retry-After."""

_MAX_WAIT_SECONDS = 60
_RETRIED_STATUSES = (429, *range(500, 600))
_MAX_QUOTED_LENGTH = 200
_MIN_SECRET_LENGTH = 8  # local servers take dummy keys such as "no", whose redaction would corrupt replies
_REMEDY = "Then run the same command again; the replies so far are kept."


class ChatServer:
    """A client of the server that the environment names. Replies are files in `cache_directory`."""

    def __init__(self, settings: PretrainedSettings, cache_directory: Path) -> None:
        self.settings = settings
        self.cache_directory = cache_directory
        self._base_url = os.environ.get(URL_VARIABLE, "").strip().rstrip("/")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not self._base_url.startswith(("http://", "https://")):
            raise InputError(
                f"subjects.server: set the environment variable {URL_VARIABLE} to the server's base URL, such as "
                "http://localhost:8000/v1."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE}: the key has a character that is not printable ASCII. Copy it again.")
        retry = Retry(
            total=settings.retries,
            allowed_methods=["POST"],
            status_forcelist=_RETRIED_STATUSES,
            backoff_factor=BACKOFF_SECONDS,
            backoff_max=_MAX_WAIT_SECONDS,
            retry_after_max=_MAX_WAIT_SECONDS,
            raise_on_status=False,
        )
        self._session = requests.Session()
        for scheme in "http://", "https://":
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=settings.concurrency, max_retries=retry))
        if self._key:
            self._session.auth = self._add_authorisation

    def _add_authorisation(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def generate_replies(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> list[str]:
        """Return a reply to each of `prompts`. At a temperature above 0, each request has a seed from `rng`.

        Raises:
            InputError: A request failed after its retries. No further request is started.
        """
        bodies = [self._build_body(prompt, rng) for prompt in prompts]
        distinct_bodies = list(dict.fromkeys(bodies))
        self.cache_directory.mkdir(parents=True, exist_ok=True)
        has_failed = Event()

        def get_reply_unless_failed(body: str) -> str:
            try:
                return "" if has_failed.is_set() else self._get_reply(body)
            except Exception:
                has_failed.set()
                raise

        with ThreadPoolExecutor(self.settings.concurrency) as executor:
            replies = dict(zip(distinct_bodies, executor.map(get_reply_unless_failed, distinct_bodies)))
        return [replies[body] for body in bodies]

    def _build_body(self, prompt: Prompt, rng: np.random.Generator) -> str:
        content: Any = prompt.text
        if prompt.image is not None:
            png = io.BytesIO()
            Image.fromarray(prompt.image).save(png, "PNG")
            url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
            content = prompt.build_content({"type": "image_url", "image_url": {"url": url}})
        body = {
            "model": self.settings.model,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": self.settings.max_tokens,
            "temperature": self.settings.temperature,
        }
        if self.settings.temperature:
            body["seed"] = int(rng.integers(2**31))
        return json.dumps(body)

    def _get_reply(self, body: str) -> str:
        path = self.cache_directory / f"{hashlib.sha256(body.encode()).hexdigest()}.json"
        if path.exists():
            return json.loads(path.read_bytes())
        reply = self._request_reply(body)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(reply), encoding="ascii")
        return reply

    def _request_reply(self, body: str) -> str:
        try:
            response = self._session.post(
                f"{self._base_url}/chat/completions",
                data=body,
                headers={"Content-Type": "application/json"},
                timeout=self.settings.timeout,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            # The library's message has the URL, which may hold credentials, and this message is logged.
            raise InputError(
                f"{URL_VARIABLE}: no reply ({type(error).__name__}) with retries: {self.settings.retries} and "
                f"timeout: {self.settings.timeout:g}. Check that the server is running. {_REMEDY}"
            ) from None
        if response.status_code != requests.codes.ok:
            raise self._create_response_error(f"status {response.status_code}", response)
        try:
            content = response.json()["choices"][0]["message"].get("content") or ""
            # A lone surrogate is valid JSON, and SQLite cannot store it.
            return self._redact_key(content.encode(errors="replace").decode())
        except ValueError, LookupError, TypeError, AttributeError:
            raise self._create_response_error("no chat completion", response) from None

    def _create_response_error(self, summary: str, response: requests.Response) -> InputError:
        # The body of an authentication error may quote part of the key.
        is_authentication_error = response.status_code in (requests.codes.unauthorized, requests.codes.forbidden)
        text = "" if is_authentication_error else f" ({self._redact_key(response.text)[:_MAX_QUOTED_LENGTH]!r})"
        return InputError(
            f"{URL_VARIABLE}: the server returned {summary}{text}. "
            f"Check the URL, {KEY_VARIABLE} and subjects.model. {_REMEDY}"
        )

    def _redact_key(self, text: str) -> str:
        if len(self._key) < _MIN_SECRET_LENGTH:
            return text
        return text.replace(self._key, "[redacted]").replace(self._key.replace("/", r"\/"), "[redacted]")
