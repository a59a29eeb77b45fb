"""Other libraries' calls, under their own names and signatures. These modules need torch.

An argument that would change the result, and that TileGEMM does not support, raises
NotImplementedError. A hint, which only steers the other library's choice of kernel, never does.
"""

from .._torch import require_torch

require_torch(__name__)
