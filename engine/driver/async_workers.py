"""Asynchronous learning: each process runs one shard of a block, and all update one subject without locks."""

import multiprocessing
import os
import signal
import threading
import traceback
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from wuglab.common.exit_codes import describe_exit_code
from wuglab.engine.driver.rollout_loop import run_rollout
from wuglab.engine.tasks.sharding import ShardCoordinator, ShardFactory
from wuglab.subjects.base import Subject

_EXIT_TIMEOUT_SECONDS = 5


class AsyncWorkerPool:
    """One process for each shard of `coordinator`, started at the first round. All share `subject`'s parameters."""

    def __init__(self, coordinator: ShardCoordinator, subject: Subject) -> None:
        self.coordinator = coordinator
        self.subject = subject
        self.processes: list[BaseProcess] = []
        self.connections: list[Connection] = []

    def run_round(self, max_trial_count: float) -> None:
        """Run at most `max_trial_count` trials, and merge the results into the coordinator.

        Raises:
            ChildProcessError: A worker process exited. An exception inside a worker is re-raised unchanged.
        """
        assignments = self.coordinator.plan_round(max_trial_count)
        if not assignments:
            return
        if not self.processes:
            self._start_processes()
        try:
            for connection, assignment in zip(self.connections, assignments, strict=True):
                connection.send(assignment)
            results = [_receive_result(connection) for connection in self.connections]
        except (EOFError, ConnectionError) as error:
            wait([process.sentinel for process in self.processes], timeout=_EXIT_TIMEOUT_SECONDS)
            exit_code = next((process.exitcode for process in self.processes if process.exitcode), 0)
            raise ChildProcessError(f"an asynchronous worker {describe_exit_code(exit_code)}") from error
        self.coordinator.merge_round(results)

    def _start_processes(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.subject.share_memory()
        for create_shard in self.coordinator.create_shard_factories():
            parent_connection, child_connection = context.Pipe()
            arguments = (child_connection, create_shard, self.subject)
            process = context.Process(target=_run_worker, args=arguments, daemon=True)
            process.start()
            child_connection.close()
            self.processes.append(process)
            self.connections.append(parent_connection)

    def close(self) -> None:
        """Kill the worker processes."""
        for process in self.processes:
            process.kill()
            process.join()
        self.processes = []
        self.connections = []


def _receive_result(connection: Connection) -> Any:
    result = connection.recv()
    if isinstance(result, Exception):
        raise result
    return result


def _run_worker(connection: Connection, create_shard: ShardFactory, subject: Subject) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        shard = create_shard()
        while True:
            shard.start_round(connection.recv())
            while shard.get_observation() is not None:
                run_rollout(shard, subject)
            connection.send(shard.finish_round())
    except Exception as error:
        error.add_note(f"In an asynchronous worker:\n{traceback.format_exc()}")
        connection.send(error)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
