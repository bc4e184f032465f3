"""The HTTP interface: three static files, and a JSON API in which a bearer token selects the session.

Handlers are coroutines, so that they and the rendering that they cause all run in the event loop's thread.
"""

import asyncio
import io
import logging
import re
import secrets
from base64 import b64encode
from dataclasses import asdict
from http import HTTPStatus
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wuglab.common.errors import InputError
from wuglab.db.reader import LogError
from wuglab.engine.web.cohort import Cohort
from wuglab.engine.web.messages import (
    Completion,
    InvalidResponseError,
    JoinRequest,
    RefusalError,
    RefusalReason,
    ResponseRequest,
    Screen,
)

MAX_BODY_BYTES = 4096
_TOKEN_BYTES = 32
_AUTHORIZATION_PATTERN = re.compile(r"Bearer ([A-Za-z0-9_-]{43})")
_STATIC_FILES = {
    "/": ("index.html", "text/html"),
    "/client.js": ("client.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the page's address holds the identifier
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL_STATUSES = {
    RefusalReason.FULL: HTTPStatus.CONFLICT,
    RefusalReason.DUPLICATE: HTTPStatus.CONFLICT,
    RefusalReason.EXPIRED: HTTPStatus.GONE,
    RefusalReason.MISSING_IDENTIFIER: HTTPStatus.BAD_REQUEST,
    RefusalReason.UNKNOWN_TOKEN: HTTPStatus.UNAUTHORIZED,
    RefusalReason.RATE_LIMITED: HTTPStatus.TOO_MANY_REQUESTS,
}

_logger = logging.getLogger(__name__)


def create_application(cohort: Cohort) -> Starlette:
    """Return the ASGI application that serves `cohort`."""

    async def get_study(request: Request) -> Response:
        public_settings = cohort.settings.model_dump(
            include={"consent", "id_parameter", "language", "direction", "text"}
        )
        # The page keeps the token before it joins, so that a lost reply does not lose the slot.
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        return _create_json_response(
            public_settings | {"run": cohort.run_id, "is_full": cohort.is_full, "token": token}
        )

    async def create_session(request: Request) -> Response:
        token = _get_token(request)
        cohort.add_participant(token, JoinRequest.model_validate_json(await request.body()).identifier)
        return await _encode_state(cohort.advance_session(token))

    async def get_session(request: Request) -> Response:
        return await _encode_state(cohort.advance_session(_get_token(request)))

    async def store_response(request: Request) -> Response:
        token = _get_token(request)
        response = ResponseRequest.model_validate_json(await request.body())
        return await _encode_state(cohort.advance_session(token, response))

    routes = [
        *(_create_static_route(path, name, media_type) for path, (name, media_type) in _STATIC_FILES.items()),
        Route("/api/study", get_study),
        Route("/api/session", get_session),
        Route("/api/session", create_session, methods=["POST"]),
        Route("/api/response", store_response, methods=["POST"]),
    ]
    handled_errors = (
        RefusalError,
        ValidationError,
        InvalidResponseError,
        ClientDisconnect,
        OSError,
        InputError,
        LogError,
    )
    return Starlette(
        routes=routes,
        exception_handlers=dict.fromkeys(handled_errors, _handle_error),
        max_body_size=MAX_BODY_BYTES,
    )


def _create_static_route(path: str, name: str, media_type: str) -> Route:
    content = files("wuglab.engine.web").joinpath("static", name).read_bytes()

    async def get_file(request: Request) -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)

    return Route(path, get_file)


def _create_json_response(content: dict[str, Any], status: int = HTTPStatus.OK) -> Response:
    return JSONResponse(content, status, _HEADERS)


def _get_token(request: Request) -> str:
    match = _AUTHORIZATION_PATTERN.fullmatch(request.headers.get("Authorization", ""))
    if match is None:
        raise RefusalError(RefusalReason.UNKNOWN_TOKEN)
    return match[1]


async def _encode_state(state: Screen | Completion) -> Response:
    if isinstance(state, Completion):
        return _create_json_response({"completion": asdict(state)})
    return _create_json_response({"screen": await asyncio.to_thread(asdict, state, dict_factory=_encode_fields)})


def _encode_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: _encode_frame(value) if isinstance(value, np.ndarray) else value for name, value in fields}


def _encode_frame(frame: np.ndarray) -> str:
    """Return the (height, width, 3) uint8 `frame` as a lossless data URL."""
    png = io.BytesIO()
    Image.fromarray(frame).save(png, "png", compress_level=1)
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"


async def _handle_error(request: Request, error: Exception) -> Response:
    """Reply without the error's message, which may name a file or an answer."""
    if isinstance(error, RefusalError):
        return _create_json_response({"refusal": error.reason}, _REFUSAL_STATUSES[error.reason])
    if isinstance(error, ValidationError | InvalidResponseError | ClientDisconnect):
        return _create_json_response({"refusal": "invalid_request"}, HTTPStatus.UNPROCESSABLE_CONTENT)
    _logger.error("A participant is waiting for this to be corrected: %s", error)
    return _create_json_response({"refusal": "unavailable"}, HTTPStatus.SERVICE_UNAVAILABLE)
