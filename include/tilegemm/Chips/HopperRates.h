// The constants of Hopper's cost model. bench/fit_h100.py fits them to times from an H100.
#pragma once

namespace tilegemm {

/// Times are in cycles, and bandwidths in bytes a cycle.
struct HopperRates {
  // One step of the K loop.
  double multiplyPerColumn; ///< For 64 rows and 128 elements of K.
  double readPerRow;        ///< From shared memory, for the same product.
  double productLatency;
  double promotePerColumn;
  double perScale; ///< For each that a lane reads in a step.
  double stepOverhead;
  double exposedPromotion; ///< The share of each warp group's time that the others do not hide.
  double unitBandwidth;    ///< From L2 into one SM.
  double copyLatency;
  double gatherPerRow; ///< What the gathering warps take from the multiplying ones.

  // One step whose b is widened in registers.
  double wideMultiplies;  ///< Of 16 bits, in a cycle.
  double widened;         ///< Elements in a cycle.
  double exposedWidening; ///< Of the shorter of multiplying and widening, what the longer leaves.
  double widenedWait;     ///< For the last product of a step or a block.
  double widenedStalls;   ///< What a lone warp group adds to the time of widening.
  double warpMultiplies;  ///< The first two again, under `warpmma`.
  double widenedByWarps;
  double pairedStep; ///< What is left of a step where two workgroups share an SM,
  double pairedEnds; ///< and of the rest of a tile.

  // The rest of a tile.
  double tileOverhead;
  double groupScan;
  double storePerElement;
  double boxPerElement;       ///< More, for each TMA store that 128 bytes of a row take.
  double transposePerElement; ///< More, if the operands are swapped.
  double stallPerElement;     ///< More, if shared memory has no room for it.
  double activatePerElement;
  double missingRows; ///< What the rows that a tile lacks still cost of all those.
  double halfTile;    ///< The share of a whole tile's time.
  double exchange;    ///< Of partial sums, in a cluster along K.
  double exchangePerPart;
  double exchangePerElement;

  // Memory.
  double l2Bandwidth;
  double copiesOfA; ///< Their weight beside those of b. Many SMs read the same a at the same time.
  double exposedL2; ///< Of the shorter of the L2's and the memory's time, what the longer leaves.
  double memoryBandwidth;
  double unitFetch;       ///< From memory into one SM, where its neighbours fetch too.
  double fewUnitsLoss;    ///< The most that this slows a launch, since few SMs have few neighbours.
  double crowding;        ///< How much slower memory is if the rings fill shared memory.
  double writeCost;       ///< Of a byte, in bytes read.
  double exposedMemory;   ///< The share that is not hidden if loading takes as long as computing.
  double memoryFalloff;   ///< The power of their ratio by which that share falls.
  double slowdownPerByte; ///< Copies cost power even where they cost no time.
  // Tiles that share an operand drift apart, and the later ones may no longer find it in L2.
  double cacheBytes; ///< If the tiles in flight read this much, half of that drift shows.
  double evenMisses; ///< The share of such reads that miss, at most.
  double unevenMisses;
  double streamMisses;
  double gatherMisses;

  // The launch.
  double launch;
  double clusterStart;
  double workspace;
  double workspacePerElement;
  double streamSlowdown;
};

const HopperRates &hopperRates();

} // namespace tilegemm
