"""A job of the C library, with Python's exceptions, arrays and Ctrl-C."""

import ctypes
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable

import numpy as np

from ._errors import InputError, SolveError
from ._library import BAD_INPUT, OK, Array, Dataset, MessageHandler, library
from ._values import Numbers, Variable

ARRAYS_FOLDER = "diff1d-arrays-"  # How the name of a temporary folder for tables begins.


def c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r:.60} has a null character. Remove it")
    return encoded


def python_text(text: bytes) -> str:
    return text.decode(errors="replace")


def arrays_prefix() -> str:
    return os.path.join(tempfile.gettempdir(), ARRAYS_FOLDER)


def message_text(text: bytes) -> str:
    """A table that was passed as arrays goes by its key, and not by its temporary file."""
    return re.sub(rf"{re.escape(arrays_prefix())}\w+/(\d+/)?", "", python_text(text))


def copy_of(array: Array) -> Numbers:
    values = np.empty(array.shape[: array.rank])
    ctypes.memmove(values.ctypes.data, array.values, values.nbytes)
    return values


class Job:
    def __init__(self) -> None:
        self.handle = library.diff1d_create()
        if not self.handle:
            raise MemoryError
        weakref.finalize(self, library.diff1d_destroy, self.handle).atexit = False
        # The handler must not refer to the job, or the job would live until a garbage collection.
        messages: list[tuple[int, str]] = []
        self.messages = messages
        self._handler = MessageHandler(
            lambda _, topic, text: messages.append((topic, message_text(text)))
        )
        library.diff1d_on_message(self.handle, self._handler, None)

    def check(self, status: int) -> None:
        if status != OK:
            kind = InputError if status == BAD_INPUT else SolveError
            raise kind(message_text(library.diff1d_error(self.handle)))

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        self.check(function(self.handle, *arguments))

    def call_interruptibly(self, function: Callable[..., int]) -> None:
        """Python handles signals only between its own steps, so another thread makes the call."""
        statuses: list[int] = []
        done = threading.Event()

        def work() -> None:
            statuses.append(function(self.handle))
            done.set()

        thread = threading.Thread(target=work, daemon=True)
        try:
            thread.start()
            done.wait()
        finally:
            # The job must be idle before anything else touches it. A solve that has only just begun
            # clears a stop, so the stop is repeated.
            while thread.ident and not done.is_set():
                try:
                    library.diff1d_stop(self.handle)
                    done.wait(0.02)
                except KeyboardInterrupt:
                    continue
        thread.join()
        self.check(statuses[0])

    def variables(self) -> dict[str, Variable]:
        """Copies of all datasets of the last solve."""
        datasets = (Dataset * library.diff1d_list(self.handle, None, 0))()
        library.diff1d_list(self.handle, datasets, len(datasets))
        return {
            python_text(dataset.name): Variable(
                copy_of(dataset.array).astype(dataset.type, copy=False),
                python_text(dataset.axes).split(),
                dataset.unit and python_text(dataset.unit),
                bool(dataset.is_swept),
                python_text(library.diff1d_formula(self.handle, dataset.name) or b""),
            )
            for dataset in datasets
        }

    def input_files(self) -> list[str]:
        """Those that the last solve depends on, less the ones that stood for arrays."""
        paths: list[str] = []
        while path := library.diff1d_input_file(self.handle, len(paths)):
            paths.append(os.fsdecode(path))
        return [path for path in paths if not path.startswith(arrays_prefix())]

    def estimated_error(self) -> float:
        array = Array()
        library.diff1d_get(self.handle, b"estimated_error", array)
        return float(copy_of(array))
