"""Cross-lane ops, barriers and shared memory, in kernels that have no config."""

import re

import numpy as np
import pytest
from kernels import LANES, THREADS, assembly, map_words, words_kernel

VALUES, OTHERS = np.random.default_rng(0).integers(0, 2**32, (2, 2 * THREADS), np.uint32)
THREAD = np.arange(2 * THREADS)


def butterflies(masks, lane="%lane"):
    return "\n".join(
        f"""%mask{j} = arith.constant {mask} : i32
        %partner{j} = arith.xori {lane}, %mask{j} : i32
        %r{j} = tile.shuffle %w0[%partner{j}]"""
        for j, mask in enumerate(masks)
    )


def test_shuffle_by_every_xor(target):
    masks = range(LANES[target] + 2)
    results = map_words(target, butterflies(masks), [VALUES], len(masks))
    np.testing.assert_array_equal(results, [VALUES[THREAD ^ m % LANES[target]] for m in masks])


def test_shuffle_by_any_lanes(target):
    [result] = map_words(target, "%r0 = tile.shuffle %w0[%w1]", [VALUES, OTHERS], 1)
    lanes = LANES[target]
    np.testing.assert_array_equal(result, VALUES[THREAD // lanes * lanes + OTHERS % lanes])


def test_shuffle_that_only_resembles_an_xor(target):
    body = """%one = arith.constant 1 : i32
        %next = arith.addi %lane, %one : i32
        %r0 = tile.shuffle %w0[%next]"""
    [result] = map_words(target, body, [VALUES], 1)
    np.testing.assert_array_equal(result, np.roll(VALUES.reshape(-1, LANES[target]), -1, 1).ravel())


def test_a_butterfly_stays_out_of_the_lds_unit(target):
    """The lane's number is disguised, as it is in an epilogue."""
    disguise = f"""%zero = arith.constant 0 : i32
        %hidden = tile.anchor %zero : i32
        %sum = arith.addi %lane, %hidden : i32
        %last = arith.constant {LANES[target] - 1} : i32
        %same = arith.andi %sum, %last : i32
        """
    masks = [1, 2, 4, 8, 16, LANES[target] - 1]
    code = assembly(target, words_kernel(target, disguise + butterflies(masks, "%same"), 1, 6))
    if target == "sm_90a":
        assert code.count("shfl.sync.bfly") == len(masks)
    else:
        assert "_dpp" in code
        assert "v_permlane" in code
        assert not re.search(r"\tds_", code)


def test_lane_swap_at_every_distance(target):
    distances = [d for d in (1, 2, 4, 8, 16, 32) if d < LANES[target]]
    body = "\n".join(
        f"%r{2 * j}, %r{2 * j + 1} = tile.lane_swap %w0, %w1 distance {distance}"
        for j, distance in enumerate(distances)
    )
    results = map_words(target, body, [VALUES, OTHERS], 2 * len(distances))
    for distance, first, second in zip(distances, results[::2], results[1::2], strict=True):
        upper, partner = THREAD & distance != 0, THREAD ^ distance
        np.testing.assert_array_equal(first, np.where(upper, OTHERS[partner], VALUES))
        np.testing.assert_array_equal(second, np.where(upper, OTHERS, VALUES[partner]))


@pytest.mark.parametrize("scope", ["workgroup", "multipliers"])
def test_one_kernel_reverses_through_shared_memory_on_every_chip(target, scope):
    body = f"""%four = arith.constant 4 : i32
        %end = arith.constant {4 * (THREADS - 1)} : i32
        %place = arith.muli %own, %four : i32
        %mirror = arith.subi %end, %place : i32
        %pinned = tile.pin %place
        tile.shared_write %w0, %pinned + 0 : i32
        tile.fence
        tile.wait_count shared 0
        tile.barrier <{scope}>
        %r0 = tile.shared_read %mirror + 0 : i32"""
    [result] = map_words(target, body, [VALUES], 1, shared=4 * THREADS)
    np.testing.assert_array_equal(result, VALUES.reshape(-1, THREADS)[:, ::-1].ravel())
