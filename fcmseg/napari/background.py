"""Work off the interface's thread, of which only the newest request counts."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from napari.utils import notifications
from qtpy.QtCore import QCoreApplication, Qt, Signal
from qtpy.QtWidgets import QProgressBar

import fcmseg

Progress = Callable[[str, int, int], None]


class Background(QProgressBar):
    """It shows how far its job is."""

    _called = Signal(int, object)  # from the job's thread: its number, and what to do here

    def __init__(self) -> None:
        super().__init__()
        self.is_busy, self._newest = False, 0
        self._interrupt: Callable[[], None] | None = None
        self._pool = ThreadPoolExecutor(1)
        self._called.connect(self._on_call, Qt.ConnectionType.QueuedConnection)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)
        self._show("", 0, 1)

    def start(
        self, job: Callable[[Progress], Any], show: Callable[[Any], None],
        interrupt: Callable[[], None] | None = None,
    ) -> None:  # fmt: skip
        """`show` gets the outcome. A cancelled job ends at its next progress, or by `interrupt`."""
        self.cancel()
        self.is_busy, self._interrupt = True, interrupt
        self._show("", 0, 0)
        self._pool.submit(self._run, self._newest, job, show)

    def cancel(self) -> None:
        self._newest += 1
        if self.is_busy and self._interrupt:
            self._interrupt()
        self._end(lambda: None)

    def _run(
        self, number: int, job: Callable[[Progress], Any], show: Callable[[Any], None]
    ) -> None:
        def progress(stage: str, done: int, total: int) -> None:
            if number != self._newest:
                raise fcmseg.Cancelled("a newer request has come")
            self._called.emit(number, functools.partial(self._show, stage, done, total))

        try:
            progress("", 0, 0)
            last = functools.partial(show, job(progress))
        except Exception as error:  # which nobody would see on this thread
            last = functools.partial(notify, error)
        self._called.emit(number, functools.partial(self._end, last))

    def _on_call(self, number: int, call: Callable[[], None]) -> None:
        if number == self._newest:
            call()

    def _end(self, last: Callable[[], None]) -> None:
        self.is_busy = False
        self._show("", 0, 1)
        last()

    def _show(self, stage: str, done: int, total: int) -> None:
        self.setRange(0, total)
        self.setValue(done)
        self.setFormat(stage and f"{stage}: %p%")


def notify(error: Exception) -> None:
    """Bad input gets its message, and a fault of the program its traceback too."""
    if isinstance(error, (fcmseg.InputError, OSError, MemoryError)):
        notifications.show_error(str(error) or "not enough memory")
    else:
        notifications.notification_manager.receive_error(type(error), error, error.__traceback__)
