"""TileGEMM inside other frameworks. Each module needs torch and the framework that it names."""

from .._torch import require_torch

require_torch(__name__)
