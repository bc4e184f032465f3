import os

import pytest

from wuglab.common.atomic_write import write_atomically


def test_contents_are_synced_before_the_destination_changes(tmp_path, monkeypatch):
    path = tmp_path / "result.txt"
    path.write_text("old")
    sync_calls = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: sync_calls.append((os.read(descriptor, 9), path.read_text())))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert sync_calls == [(b"new", "old")]
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_interrupted_write_keeps_the_destination_and_deletes_the_temporary_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("link_name", ["result.txt", "result.new"])
def test_symbolic_link_is_not_followed(tmp_path, link_name):
    unrelated_path = tmp_path / "notes.txt"
    unrelated_path.write_text("notes")
    (tmp_path / link_name).symlink_to(unrelated_path)
    with write_atomically(tmp_path / "result.txt", tmp_path / "result.new") as temporary_path:
        temporary_path.write_text("new")
    assert unrelated_path.read_text() == "notes"
    assert (tmp_path / "result.txt").read_text() == "new"
