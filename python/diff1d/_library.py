"""The declarations of diff1d.h, for ctypes. Python releases the GIL during each call."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path

OK, FAILED, BAD_INPUT, STOPPED = range(4)
WARNING, REPORT, NEWS = range(3)


class Array(ctypes.Structure):
    _fields_ = [("values", c_void_p), ("size", c_int64), ("rank", c_int), ("shape", c_int64 * 3)]


class Dataset(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("unit", c_char_p),
        ("axes", c_char_p),
        ("type", c_char_p),
        ("is_swept", c_int),
        ("array", Array),
    ]


MessageHandler = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)

library = ctypes.CDLL(str(Path(__file__).with_name("libdiff1d.so")))
library.diff1d_create.restype = c_void_p
for _name in ("error", "version", "config_text", "formula", "input_file"):
    getattr(library, f"diff1d_{_name}").restype = c_char_p

# The arguments of each call that follow the job.
_ARGUMENTS: dict[str, list[type]] = {
    "destroy": [],
    "load_file": [c_char_p],
    "load_text_as": [c_char_p, c_char_p],
    "config_text": [],
    "on_message": [MessageHandler, c_void_p],
    "clear": [],
    "override": [c_char_p],
    "give": [c_char_p, c_void_p, c_int64],
    "set_parameter": [c_char_p, c_double],
    "run": [],
    "fit": [],
    "solve": [],
    "solve_fit": [],
    "stop": [],
    "error": [],
    "list": [POINTER(Dataset), c_int],
    "get": [c_char_p, POINTER(Array)],
    "formula": [c_char_p],
    "input_file": [c_int],
}
for _name, _types in _ARGUMENTS.items():
    getattr(library, f"diff1d_{_name}").argtypes = [c_void_p, *_types]
