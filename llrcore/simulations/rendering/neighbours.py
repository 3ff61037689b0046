"""The exact distance from each particle to its k-th neighbour, several times faster than a general k-d tree.

Only that distance is needed, never the neighbours. So the particles of one leaf of the tree share a list of
candidates, and each distance is found by counting the candidates within trial radii, in vector instructions.
"""

import numpy as np
from numba import njit

from llrcore.arrays import Array

_LEAF = 64
_LANES = 64
"""Lists of candidates are padded to a multiple of this, which leaves their loops no scalar remainder."""
_FAR = np.float32(1e18)
_DEEPEST = 1024
"""Each split halves one of three sides, and single precision spans fewer than 300 powers of two."""


def neighbour_distances(positions: Array, neighbours: int) -> Array:
    """Return how far each of (n, 3) finite positions is from the last of its neighbours, in single precision.

    A particle is not its own neighbour, so n must exceed ``neighbours``.
    """
    # The compiled loops check no bounds.
    if positions.shape[1:] != (3,) or len(positions) <= neighbours or not abs(positions).max() < _FAR / 1e3:
        raise ValueError(f"{neighbours} neighbours need more (x, y, z) than that, all finite")
    points = np.array(positions.T, "float32", order="C")
    order, distances = np.arange(len(positions)), np.empty(len(positions))
    # The operating system commits only the few rows that the tree comes to use.
    nodes, boxes = np.empty((2 * len(order), 4), "int32"), np.empty((2 * len(order), 2, 3), "float32")
    count = _build(points, order, nodes, boxes)
    found, work = np.empty(len(order), "float32"), np.empty((4, len(order) + _LANES), "float32")
    _search(points, nodes[:count], boxes, neighbours + 1, found, work, np.empty(_DEEPEST, "int64"))
    distances[order] = np.sqrt(found)
    return distances


@njit(cache=True)
def _build(points: Array, order: Array, nodes: Array, boxes: Array) -> int:
    """Sort ``points`` and ``order`` into a tree that halves each box's longest side, and count its nodes.

    A node is its first and end rows, its first child (0 for a leaf) and its parent.
    """
    nodes[0, 0], nodes[0, 1], nodes[0, 3] = 0, len(order), 0
    node, count = 0, 1
    while node < count:
        first, end = nodes[node, 0], nodes[node, 1]
        longest, side = 0, 0.0
        for axis in range(3):
            low, high = _limits(points[axis, first:end])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > side:
                longest, side = axis, high - low
        nodes[node, 2] = 0
        if end - first > _LEAF and side > 0:
            x, y, z = points[longest], points[longest - 1], points[longest - 2]
            middle = boxes[node, 0, longest] + side / 2
            split = first + _partition(x[first:end], y[first:end], z[first:end], order[first:end], middle)
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1], nodes[count, 3] = first, split, node
            nodes[count + 1, 0], nodes[count + 1, 1], nodes[count + 1, 3] = split, end, node
            count += 2
        node += 1
    return count


@njit(cache=True)
def _limits(values: Array) -> tuple[float, float]:
    low = high = values[0]
    for row in range(len(values)):
        low, high = min(low, values[row]), max(high, values[row])
    return low, high


@njit(cache=True)
def _partition(x: Array, y: Array, z: Array, order: Array, middle: float) -> int:
    """Move the rows whose ``x`` is below ``middle`` to the front, without a branch, and count them."""
    below = np.uint64(0)
    for row in range(len(x)):
        value = x[row]
        x[row], x[below] = x[below], value
        y[row], y[below] = y[below], y[row]
        z[row], z[below] = z[below], z[row]
        order[row], order[below] = order[below], order[row]
        below += np.uint64(value < middle)
    return int(np.int64(below))


@njit(cache=True)
def _search(
    points: Array, nodes: Array, boxes: Array, k: int, found: Array, work: Array, stack: Array
) -> None:
    """Set ``found`` to the squared radius about each point that holds k of them."""
    for leaf in range(len(nodes)):
        if nodes[leaf, 2]:
            continue
        first, end, parent = nodes[leaf, 0], nodes[leaf, 1], nodes[leaf, 3]
        left = 0 if end - first > max(k, _LEAF) else end - first  # only points that coincide overfill a leaf
        for row in range(first, end):
            found[row] = -1 if left else 0
        # A first guess, from the density of the parent. A poor one costs time, never accuracy.
        reach2 = 1e-20
        for axis in range(3):
            reach2 += (boxes[parent, 1, axis] - boxes[parent, 0, axis]) ** 2
        reach2 *= 0.2 * (k / (nodes[parent, 1] - nodes[parent, 0])) ** (2 / 3)
        while left:
            count = _gather(points, nodes, boxes, leaf, np.float32(1.001 * reach2), work, stack)
            for row in range(first, end):
                if found[row] < 0:
                    found[row] = _radius2(points, row, work, count, k, np.float32(reach2))
                    left -= found[row] >= 0
            reach2 *= 2


@njit(cache=True, fastmath=True)
def _gather(
    points: Array, nodes: Array, boxes: Array, leaf: int, reach2: np.float32, work: Array, stack: Array
) -> int:
    """Copy the points within reach of a leaf's box to ``work``, and return their number after padding."""
    zero, count, depth = np.float32(0), 0, 1
    x0, y0, z0 = boxes[leaf, 0, 0], boxes[leaf, 0, 1], boxes[leaf, 0, 2]
    x1, y1, z1 = boxes[leaf, 1, 0], boxes[leaf, 1, 1], boxes[leaf, 1, 2]
    stack[0] = 0
    while depth:
        depth -= 1
        node = stack[depth]
        dx = max(x0 - boxes[node, 1, 0], boxes[node, 0, 0] - x1, zero)
        dy = max(y0 - boxes[node, 1, 1], boxes[node, 0, 1] - y1, zero)
        dz = max(z0 - boxes[node, 1, 2], boxes[node, 0, 2] - z1, zero)
        if dx * dx + dy * dy + dz * dz > reach2:
            continue
        if nodes[node, 2]:
            stack[depth], stack[depth + 1] = nodes[node, 2], nodes[node, 2] + 1
            depth += 2
            continue
        for row in range(np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1])):
            x, y, z, at = points[0, row], points[1, row], points[2, row], np.uint64(count)
            work[0, at], work[1, at], work[2, at] = x, y, z
            dx, dy, dz = max(x0 - x, x - x1, zero), max(y0 - y, y - y1, zero), max(z0 - z, z - z1, zero)
            count += int(dx * dx + dy * dy + dz * dz <= reach2)
    while count % _LANES:
        work[0, count], work[1, count], work[2, count] = _FAR, 0, 0
        count += 1
    return count


@njit(cache=True, fastmath=True)
def _radius2(points: Array, row: int, work: Array, count: int, k: int, reach2: np.float32) -> np.float32:
    """Return the k-th smallest squared distance from a point to the candidates, or −1 if out of reach."""
    x, y, z = points[0, row], points[1, row], points[2, row]
    for at in range(count):
        dx, dy, dz = work[0, at] - x, work[1, at] - y, work[2, at] - z
        work[3, at] = dx * dx + dy * dy + dz * dz
    low, high, trial = np.float32(0), reach2, reach2
    within_low, within_high = 0, 0
    while True:
        within = np.int32(0)
        for at in range(count):
            within = np.int32(within + (work[3, at] <= trial))
        if within >= k:
            high, within_high = trial, int(within)
        else:
            low, within_low = trial, int(within)
        if not within_high:
            return np.float32(-1)
        if within_high == k or high - low <= 1e-6 * high + 1e-30:
            break
        share = min(max((k + 0.5 - within_low) / (within_high - within_low), 0.1), 0.9)
        trial = np.float32(low + share * (high - low))
    # Positive floats are ordered as their bits are, and a maximum of integers is vectorised.
    largest = np.int32(0)
    for at in range(count):
        largest = max(largest, np.float32(work[3, at] if work[3, at] <= high else 0).view(np.int32))
    return np.int32(largest).view(np.float32)
