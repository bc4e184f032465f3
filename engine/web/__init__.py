"""Participants in a browser.

`server` starts `application`, the HTTP interface, over one `cohort`, which assigns and expires slots. Each slot in use
has a `participant_session`, and a row in the `identifier_store`. `messages` defines what the page in `static` exchanges
with the server.
"""
