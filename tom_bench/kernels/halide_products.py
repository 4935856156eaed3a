"""Matrix products in Halide.

Halide lists dimensions innermost first. A layer is (unit, sample, run), padded to whole vectors of units and
whole blocks of samples, so that each product's inner loop is a tile of sums that stays in registers.
"""

from collections.abc import Callable
from typing import Any

import halide as hl

from tom_bench.kernels.cpu import BLOCK, padded
from tom_bench.kernels.halide_build import TARGET, Given, run, threads

LANES = TARGET.natural_vector_size(hl.Float(32))
_ACROSS, _SUMS = (4, 24) if LANES == 16 else (2, 12)
"""The most vectors across a tile, and in the whole of it. With the operands, they fill the registers."""
_WIDE = 64
_WORTH_THREADS = 20_000_000
"""Multiplications in a product. Below this, waking a thread gains little, and at times loses more."""
_WHOLE, _GUARDED = hl.TailStrategy.RoundUp, hl.TailStrategy.GuardWithIf

unit, row, block, lane, line = map(hl.Var, ("unit", "row", "block", "lane", "line"))
Matrix = Callable[[Any, Any], Any]
"""From a row and a column to one run's value there."""


def transposed(matrix: Matrix) -> Matrix:
    return lambda row, column: matrix(column, row)


def read(layer: hl.Func) -> Matrix:
    return lambda row, unit: layer[unit, row, run]


def _packed(matrix: Matrix, units: int, level: hl.LoopLevel) -> Matrix:
    """A copy whose rows are whole vectors: if many, an odd number, so that rows share no cache sets."""
    copy = hl.Func()
    copy[unit, row, run] = matrix(row, unit)
    if units > _WIDE:
        copy.align_storage(unit, padded(units) | 16)
    return read(copy.compute_at(level).vectorize(unit, LANES, _WHOLE))


def _divisor(size: int, limit: int) -> int:
    return max(part for part in range(1, limit + 1) if size % part == 0)


def _tile(units: int) -> tuple[int, int]:
    """The units across a tile, and the most rows down it."""
    vectors = _divisor(padded(units) // LANES, _ACROSS)
    return vectors * LANES, min(_SUMS // vectors, 12)


def _in_registers(sums: hl.Func, inner: Any, tile_of: hl.Func) -> None:
    sums.compute_at(tile_of, row).vectorize(unit).unroll(row)
    sums.update().reorder(unit, row, inner).vectorize(unit).unroll(row)


def _share_out(stage: Any, loop: hl.Var, turns: int, multiplications: int) -> list[hl.Var]:
    """Give each thread some of a loop's `turns`, if that pays. Returns the loop over threads, if any."""
    if turns == 1 or multiplications < _WORTH_THREADS:
        return []
    share = hl.Var("share")
    stage.split(loop, share, loop, (turns - 1) / hl.max(threads, 1) + 1, _GUARDED).parallel(share)
    return [share]


def threaded(layer: hl.Func, samples: int, weight: Given) -> hl.Func:
    """`layer`, which multiplies by `weight`, with its blocks of samples shared among the threads."""
    _share_out(layer, block, padded(samples, BLOCK) // BLOCK, samples * weight.rows * weight.columns)
    return layer


def product(left: Matrix, right: Matrix, inner: int, units: int, finish: Callable[[Any], Any]) -> hl.Func:
    """The layer `finish(left @ right)`, of [samples, inner] and [inner, units]."""
    sums, layer, k = hl.Func(), hl.Func(), hl.RDom([(0, inner)]).x
    sums[unit, row, run] += left(row, k) * _packed(right, units, hl.LoopLevel.root())(k, unit)
    layer[unit, row, run] = finish(sums[unit, row, run])
    across, most = _tile(units)
    layer.split(row, block, row, BLOCK, _WHOLE)
    layer.tile(unit, row, lane, line, across, _divisor(BLOCK, most), _WHOLE)
    layer.reorder(lane, line, row, unit, block).vectorize(lane).unroll(line)
    _in_registers(sums, k, layer)
    return layer


def by_sample_output(layer: hl.Func, *values: Any) -> hl.Func:
    """`values`, which read `layer`, as outputs (sample, unit, run) without padding."""
    result = hl.Func()
    result[row, unit, run] = values
    result.split(row, block, row, BLOCK, _GUARDED).reorder(unit, row, block).vectorize(unit, LANES, _GUARDED)
    layer.compute_at(result, block)
    return result


def columns(left: Matrix, right: Matrix, inner: int, units: int, bias: Any, by_sample: bool) -> hl.Func:
    """`left @ right + bias` as an output (sample, unit, run).

    Unless `by_sample`, a unit's samples lie side by side there. Each sum is then taken along a vector, so
    that no work is spent on padding an output of 2 or 5 units.
    """
    if by_sample:
        layer = product(left, right, inner, units, lambda total: total + bias)
        return by_sample_output(layer, layer[unit, row, run])
    along, sums, result = hl.Func(), hl.Func(), hl.Func()
    vector, lanes = hl.RDom([(0, padded(inner, LANES) // LANES)]).x, hl.RDom([(0, LANES)]).x
    k = vector * LANES + lane
    along[lane, row, unit, run] += left(row, k) * _packed(transposed(right), inner, hl.LoopLevel.root())(
        unit, k
    )
    sums[row, unit, run] += along[lanes, row, unit, run]
    result[row, unit, run] = sums[row, unit, run] + bias
    result.split(row, block, row, LANES, _GUARDED).reorder(row, unit, block).vectorize(row)
    sums.compute_at(result, unit).bound_extent(row, LANES).vectorize(row)
    sums.update().reorder(lanes, row).atomic().vectorize(lanes).vectorize(row)
    along.compute_at(result, unit).vectorize(lane).unroll(row)
    along.update().reorder(lane, row, vector).vectorize(lane).unroll(row)
    return result


def over_samples(left: Matrix, right: Matrix, rows: int, units: int, samples: int) -> Matrix:
    """`left.T @ right`, of [samples, rows] and [samples, units]."""
    total, sums = hl.Func(), hl.Func()
    k, blocks = hl.RDom([(0, BLOCK)]).x, hl.RDom([(0, padded(samples, BLOCK) // BLOCK)]).x
    sample = block * BLOCK + k
    if min(rows, units) > _WIDE:
        each_block = hl.LoopLevel(total, blocks)
        left, right = _packed(left, rows, each_block), _packed(right, units, each_block)
    sums[unit, row, block, run] += left(sample, hl.min(row, rows - 1)) * right(sample, unit)
    total[unit, row, run] += sums[unit, row, blocks, run]
    across, most = _tile(units)
    down = min(range(most, most // 2, -1), key=lambda size: padded(rows, size)) if rows > most else rows
    total.bound(unit, 0, padded(units)).bound(row, 0, padded(rows, down))
    total.compute_root().vectorize(unit, LANES)
    total.update().tile(unit, row, lane, line, across, down, _WHOLE)
    # By rows, and not by samples, so that the order of no sum depends on the threads.
    shares = _share_out(total.update(), row, padded(rows, down) // down, samples * rows * units)
    total.update().reorder(lane, line, row, unit, blocks, *shares).vectorize(lane).unroll(line)
    _in_registers(sums, k, total)
    return read(total)
