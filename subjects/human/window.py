"""The participant's window: it shows text and frames, and timestamps key presses and clicks."""

import time
from typing import Any, NamedTuple

import numpy as np
import pyglet

from wuglab.common.errors import InputError
from wuglab.stimuli.rendering.gl_context import use_display
from wuglab.stimuli.rendering.text import render_text
from wuglab.subjects.base import ParticipantWithdrawal

# In pixels.
_WINDOW_SIZE = 720, 760
_VERTICAL_MARGIN = 70
_TEXT_MARGIN = 30
_TEXT_FONT_SIZE = 26
_HINT_FONT_SIZE = 16

_REDRAW_INTERVAL_SECONDS = 1  # the window may have been covered
_POLL_INTERVAL_SECONDS = 0.001


class InputEvent(NamedTuple):
    value: str | float
    """A key's name, or a click's horizontal position: 0 at the frame's left edge and 1 at its right."""
    timestamp: float
    """From `time.perf_counter`."""


def _create_sprite(pixels: np.ndarray, left: int, bottom: int) -> Any:
    height, width, _ = pixels.shape
    return pyglet.sprite.Sprite(pyglet.image.ImageData(width, height, "RGB", pixels[::-1].tobytes()), left, bottom)


class ParticipantWindow:
    """Escape, or closing the window, raises `ParticipantWithdrawal` from the next call."""

    def __init__(self, fullscreen: bool) -> None:
        use_display()
        size = () if fullscreen else _WINDOW_SIZE
        try:
            self.window = pyglet.window.Window(*size, caption="wuglab", fullscreen=fullscreen)
        except Exception as error:  # pyglet has a different error for each platform
            raise InputError(f"no window can be opened ({error}). People need a desktop session.") from error
        self.window.push_handlers(
            on_key_press=self._handle_key_press, on_mouse_press=self._handle_click, on_close=self._handle_close
        )
        self.onset_time = 0.0
        """The `time.perf_counter` at which the current screen appeared."""
        self._events: list[InputEvent] = []
        self._sprites: list[Any] = []
        self._last_draw_time = 0.0

    @property
    def _frame_size(self) -> int:
        return self.window.height - 2 * _VERTICAL_MARGIN

    def _handle_key_press(self, symbol: int, modifiers: int) -> Any:
        key_name = pyglet.window.key.symbol_string(symbol).removeprefix("NUM").lstrip("_")
        self._events.append(InputEvent(key_name, time.perf_counter()))
        return pyglet.event.EVENT_HANDLED

    def _handle_click(self, x: int, y: int, button: int, modifiers: int) -> None:
        position = (x - self.window.width / 2) / self._frame_size + 0.5
        self._events.append(InputEvent(position, time.perf_counter()))

    def _handle_close(self) -> Any:
        return self._handle_key_press(pyglet.window.key.ESCAPE, 0)

    def show_screen(self, text: str, frame: np.ndarray | None = None, hint: str = "") -> None:
        """Show a screen, and discard the input that came before it appeared.

        Args:
            text: Shown above `frame`, or in the centre if there is none.
            frame: (resolution, resolution, 3) uint8.
            hint: Shown in small type at the bottom.
        """
        self.window.switch_to()
        text_width = self.window.width - 2 * _TEXT_MARGIN
        text_height = self._frame_size if frame is None else _VERTICAL_MARGIN
        text_bottom = _VERTICAL_MARGIN if frame is None else self.window.height - _VERTICAL_MARGIN
        text_pixels = np.asarray(render_text(text, _TEXT_FONT_SIZE, text_width, text_height))
        hint_pixels = np.asarray(render_text(hint, _HINT_FONT_SIZE, text_width, _VERTICAL_MARGIN))
        self._sprites = [
            _create_sprite(text_pixels, _TEXT_MARGIN, text_bottom),
            _create_sprite(hint_pixels, _TEXT_MARGIN, 0),
        ]
        if frame is not None:
            frame_sprite = _create_sprite(frame, (self.window.width - self._frame_size) // 2, _VERTICAL_MARGIN)
            frame_sprite.scale = self._frame_size / len(frame)
            self._sprites.append(frame_sprite)
        self._draw_sprites()
        # Drawing takes tens of milliseconds, so the event queue is emptied only once the buffer swap has finished.
        pyglet.gl.glFinish()
        self.onset_time = time.perf_counter()
        self._dispatch_events()
        self._events = []

    def _draw_sprites(self) -> None:
        self.window.clear()
        for sprite in self._sprites:
            sprite.draw()
        self.window.flip()
        self._last_draw_time = time.perf_counter()

    def _dispatch_events(self) -> None:
        self.window.dispatch_events()
        if any(event.value == "ESCAPE" for event in self._events):
            raise ParticipantWithdrawal

    def wait_for_input(self, timeout: float = np.inf) -> InputEvent | None:
        """Return the next key press or click, or None once the screen has been shown for `timeout` seconds."""
        while time.perf_counter() - self.onset_time < timeout:
            self._dispatch_events()
            if self._events:
                return self._events.pop(0)
            if time.perf_counter() - self._last_draw_time > _REDRAW_INTERVAL_SECONDS:
                self._draw_sprites()
            time.sleep(_POLL_INTERVAL_SECONDS)
        return None
