"""Other libraries' calls, under their own names and signatures. These modules need torch.

An argument that TileGEMM does not support raises NotImplementedError; none is ignored.
"""
