include "tilegemm/Dialect/Tile/IR/FragmentOps.td"
include "tilegemm/Dialect/Tile/IR/OrderOps.td"
include "tilegemm/Dialect/Tile/IR/WaveOps.td"
include "tilegemm/Dialect/Tile/IR/WorkOps.td"
