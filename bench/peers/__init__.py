"""Launches GEMM kernels that TileGEMM did not compile, on the emulator.

The conformance tests check their results; the calibration and the comparison model their times.
"""
