"""The link from a participant's identifier and token to their subject number.

It is a file apart from the log, so that no query, report or export can read an identifier.
"""

import hashlib
import sqlite3
from pathlib import Path

from wuglab.db.containment import describe_unsafe_path, find_unsafe_path
from wuglab.db.reader import LogError, connect_database
from wuglab.engine.execution.replacements import IDENTIFIER_FILE_NAME

_CREATE_TABLE = """CREATE TABLE IF NOT EXISTS participants (
    subject INTEGER PRIMARY KEY, identifier TEXT UNIQUE, token_hash TEXT NOT NULL UNIQUE)"""
_LOCK_TIMEOUT_SECONDS = 1


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class IdentifierStore:
    """The participants of `run_directory`, whose lock the caller holds. Reads are answered from memory."""

    def __init__(self, run_directory: Path) -> None:
        self._path = run_directory / IDENTIFIER_FILE_NAME
        journal_path = self._path.with_name(f"{IDENTIFIER_FILE_NAME}-journal")
        if unsafe_path := find_unsafe_path(run_directory, [self._path, journal_path]):
            raise LogError(describe_unsafe_path(unsafe_path))
        self._path.touch(mode=0o600)
        try:
            self._execute_statement(_CREATE_TABLE)
            rows = self._execute_statement("SELECT subject, identifier, token_hash FROM participants")
        except sqlite3.DatabaseError as error:
            raise LogError(f"{self._path}: {error}. Close any program that uses it, or restore it.") from error
        self._subjects_by_token_hash: dict[str, int] = {token_hash: subject for subject, _, token_hash in rows}
        self._identifiers: set[str | None] = {identifier for _, identifier, _ in rows}

    @property
    def subjects(self) -> set[int]:
        return set(self._subjects_by_token_hash.values())

    def find_subject(self, token: str) -> int | None:
        """Return the number of the subject that `token` belongs to, or None."""
        return self._subjects_by_token_hash.get(_hash_token(token))

    def has_identifier(self, identifier: str) -> bool:
        return identifier in self._identifiers

    def add_participant(self, subject: int, identifier: str | None, token: str) -> None:
        """Give `subject` to the holder of `token`, in one transaction. `identifier` is None in an anonymous study."""
        token_hash = _hash_token(token)
        self._execute_statement("INSERT INTO participants VALUES (?, ?, ?)", subject, identifier, token_hash)
        self._subjects_by_token_hash[token_hash] = subject
        self._identifiers.add(identifier)

    def _execute_statement(self, statement: str, *parameters: int | str | None) -> list[tuple[int, str | None, str]]:
        connection = connect_database(self._path, _LOCK_TIMEOUT_SECONDS)
        try:
            return connection.execute(statement, parameters).fetchall()
        finally:
            connection.close()
