"""Diffusion in one dimension.

result = diff1d.solve("membrane.ini", {"time.end": 5}, D=2e-9)
result["inflow_right"]
"""

from ._errors import Diff1dWarning, Error, InputError, SolveError
from ._library import library as _library
from ._model import Model, fit, solve
from ._result import Fit, Result

__version__: str = _library.diff1d_version().decode()

__all__ = [
    "Diff1dWarning",
    "Error",
    "Fit",
    "InputError",
    "Model",
    "Result",
    "SolveError",
    "fit",
    "solve",
]
