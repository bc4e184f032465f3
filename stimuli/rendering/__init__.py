"""The OpenGL renderer, image decoding, text and contact sheets."""
