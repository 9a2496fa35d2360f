# SPDX-License-Identifier: GPL-3.0-or-later
"""Starts and stops a flowgraph whose drivers may throw or hang. GNU Radio only logs an exception
in a block's thread, and then waits for that thread forever."""
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Callable, Iterator, Sequence

from gnuradio import tddcal

from .settings import POLL_INTERVAL_S

MAX_EVENT_COUNT = 2000
THREAD_LOGGER = "thread_body_wrapper"  # reports the exception that ended a block's thread
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def handle_stop_signals(handler: Any) -> Iterator[None]:
    """A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def guard_driver_calls(command: str, action: str, timeout_s: float) -> Iterator[None]:
    """For calls that hold the GIL, so that Python can run neither a timer nor a signal handler.
    Nothing may be transmitting: a timeout or a signal ends the process at once."""
    sys.stdout.flush()
    watchdog = tddcal.Watchdog(
        timeout_s, f"tddcal {command}: timeout: the driver took more than {timeout_s:g} s to "
                   f"{action}; power-cycle the radio, or raise --timeout")
    try:
        with handle_stop_signals(signal.SIG_DFL):
            yield
    finally:
        watchdog.cancel()


class Supervisor:
    """Keeps the events of one run, and ends the run if a driver fails."""

    def __init__(self, command: str, timeout_s: float) -> None:
        self.command, self.timeout_s = command, timeout_s
        self.events: deque[dict[str, Any]] = deque(maxlen=MAX_EVENT_COUNT)
        self._failure = ""  # the first exception in a block's thread
        self._is_hung = False
        self._blocks: list[Any] = []
        self._progress = (0, time.monotonic())
        tddcal.take_log_records()  # starts the capture

    def log_event(self, origin: str, text: str) -> None:
        self.events.append({"unix_time": time.time(), "origin": origin, "text": text})

    def retain(self, blocks: Sequence[Any]) -> None:
        """Keeps blocks open until the end of run_command(), which closes them with a timeout."""
        self._blocks += blocks

    def check_threads(self) -> None:
        for logger, text in tddcal.take_log_records():
            self.log_event(logger, text)
            if logger == THREAD_LOGGER:
                self._failure = self._failure or text.partition(": ")[2]
        if self._failure:
            raise ValueError(f"a block failed: {self._failure}")

    def check_progress(self, sample_count: int) -> None:
        """Raises ValueError if a block failed, or if `sample_count` has stopped growing."""
        self.check_threads()
        if sample_count != self._progress[0]:
            self._progress = sample_count, time.monotonic()
        elif time.monotonic() - self._progress[1] > self.timeout_s:
            raise ValueError(f"timeout: the radio gave no samples for {self.timeout_s:g} s; check "
                             "its connection")

    @contextmanager
    def run_flowgraph(self, graph: Any) -> Iterator[None]:
        """A stop signal raises KeyboardInterrupt, and the flowgraph is stopped on the way out."""
        def stop_and_wait() -> None:
            graph.stop()
            graph.wait()

        def stop() -> None:
            with handle_stop_signals(lambda *_: None):
                if not (self._is_hung and self._failure):  # else start() holds the graph's lock
                    self._call_in_thread(stop_and_wait, "stop", lambda: None)

        with handle_stop_signals(signal.default_int_handler), ExitStack() as stack:
            stack.callback(stop)
            try:
                self._call_in_thread(graph.start, "start", self.check_threads)
                self._progress = 0, time.monotonic()
                yield
            except ValueError:
                with suppress(ValueError):  # a timeout of the stop would hide the first failure
                    stack.close()
                raise

    def run_command(self, command: Callable[[], int]) -> int:
        """Returns the command's exit status, and closes the radios. If a driver thread is hung the
        interpreter cannot exit, so the process ends here."""
        try:
            status = command()
            if self._is_hung:  # the command has reported it
                sys.stdout.flush()
                os._exit(1)
            return status
        except BaseException as error:
            if self._is_hung:
                sys.stdout.flush()
                print(f"tddcal {self.command}: {str(error) or 'interrupted'}", file=sys.stderr,
                      flush=True)
                os._exit(1)
            traceback.clear_frames(error.__traceback__)  # they refer to the blocks
            raise
        finally:
            with guard_driver_calls(self.command, "close the radio", self.timeout_s):
                self._blocks.clear()
                gc.collect()

    def _call_in_thread(self, function: Callable[[], None], action: str,
                        check: Callable[[], None]) -> None:
        errors: list[Exception] = []

        def call() -> None:
            try:
                function()
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=call, daemon=True)
        deadline = time.monotonic() + self.timeout_s
        self._is_hung = True
        thread.start()
        while thread.is_alive():
            check()
            if time.monotonic() > deadline:
                self._failure = (f"timeout: the driver took more than {self.timeout_s:g} s to "
                                 f"{action}; power-cycle the radio, or raise --timeout")
                raise ValueError(self._failure)
            thread.join(POLL_INTERVAL_S)
        self._is_hung = False
        if errors:
            raise ValueError(f"the flowgraph did not {action}: {errors[0]}")
