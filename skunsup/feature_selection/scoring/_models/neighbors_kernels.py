"""Loops that find each test row's nearest training rows on many subsets.

A neighbour is one integer, its key: the bits of its distance (squared, if Euclidean), rounded
to make room for its row number in the lowest bits. Keys order as distances do, and break ties
by row. The training data is held by column, and the test data by row.
"""

import numpy as np

from skunsup._core.execution.jit import kernel

_FAR = np.iinfo(np.int64).max
# Candidates are updated this many at a time, on the vector units.
_LANES = 32
# Rows are taken this many at a time between decisions.
_RUN = 128
# Training rows are bucketed by the leading bits of their distance: eight buckets an octave.
_BUCKET_SHIFT, _N_BUCKETS = 49, 256


def in_blocks(columns: np.ndarray) -> np.ndarray:
    """Lay candidate columns out as (block, training row, lane); the last is repeated to fill up."""
    padded = columns[np.minimum(np.arange(-(-len(columns) // _LANES) * _LANES), len(columns) - 1)]
    return np.ascontiguousarray(padded.reshape(-1, _LANES, columns.shape[1]).transpose(0, 2, 1))


@kernel
def _term(difference: float, is_squared: bool) -> float:
    return difference * difference if is_squared else abs(difference)


@kernel
def _key(distance: float, row: int, index_mask: int) -> np.int64:
    return (np.float64(distance).view(np.int64) + (index_mask >> 1)) & ~index_mask | row


@kernel
def _insert(nearest: np.ndarray, key: int) -> None:
    for rank in range(len(nearest)):
        nearest[rank], key = min(nearest[rank], key), max(nearest[rank], key)


@kernel
def _distances(
    train: np.ndarray, point: np.ndarray, is_squared: bool, columns: np.ndarray, out: np.ndarray
) -> None:
    out[:] = 0.0
    for column in columns:
        values, own = train[column], point[column]
        for row in range(len(out)):
            out[row] += _term(values[row] - own, is_squared)


@kernel
def _split_distances(
    train: np.ndarray,
    point: np.ndarray,
    is_squared: bool,
    columns: np.ndarray,
    rest: np.ndarray,
    top: np.ndarray,
) -> None:
    """Each distance as its largest term and the rest, so that removing a term cancels nothing."""
    rest[:], top[:] = 0.0, 0.0
    for column in columns:
        values, own = train[column], point[column]
        for row in range(len(rest)):
            term, largest = _term(values[row] - own, is_squared), top[row]
            rest[row] += term if term < largest else largest
            top[row] = largest if term < largest else term


@kernel
def on_subset(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    columns: np.ndarray,
    keys: np.ndarray,
) -> None:
    distances = np.empty(train.shape[1])
    for query in range(len(test)):
        _distances(train, test[query], is_squared, columns, distances)
        nearest = keys[query]
        nearest[:], limit = _FAR, _FAR
        for row in range(len(distances)):
            key = _key(distances[row], row, index_mask)
            if key < limit:
                _insert(nearest, key)
                limit = nearest[-1]


@kernel
def on_single_columns(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    columns: np.ndarray,
    train_orders: np.ndarray,
    test_orders: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Walk both sorted lists together, and look outwards from each test value."""
    n = train.shape[1]
    for subset, column in enumerate(columns):
        values, order, middle, last = train[column], train_orders[subset], 0, -1
        for query in test_orders[subset]:
            nearest, own = keys[subset, query], test[query, column]
            if last >= 0 and own == test[last, column]:
                for rank in range(len(nearest)):
                    nearest[rank] = keys[subset, last, rank]
                continue
            while middle < n and values[order[middle]] < own:
                middle += 1
            nearest[:], last = _FAR, query
            for at, step in ((middle, 1), (middle - 1, -1)):
                while 0 <= at < n:
                    key = _key(_term(values[order[at]] - own, is_squared), order[at], index_mask)
                    if key & ~index_mask > nearest[-1]:
                        break
                    if key < nearest[-1]:
                        _insert(nearest, key)
                    at += step


@kernel
def _bucket_order(
    distances: np.ndarray, order: np.ndarray, ends: np.ndarray, buckets: np.ndarray
) -> int:
    """Counting sort by bucket. Gives the leading bits that the first bucket stands for."""
    highest = 0
    for row in range(len(distances)):
        buckets[row] = np.float64(distances[row]).view(np.int64) >> _BUCKET_SHIFT
        highest = max(highest, buckets[row])
    lowest = highest - _N_BUCKETS + 1
    for row in range(len(distances)):
        buckets[row] = max(buckets[row] - lowest, 0)
    ends[:] = 0
    for bucket in buckets:
        ends[np.uint64(bucket)] += 1
    total = 0
    for bucket in range(_N_BUCKETS):
        ends[bucket], total = total, total + ends[bucket]
    for row in range(len(distances)):
        bucket = np.uint64(buckets[row])
        order[np.uint64(ends[bucket])] = row
        ends[bucket] += 1
    return lowest


@kernel
def on_flips(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    base: np.ndarray,
    adding: bool,
    blocks: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Find the neighbours on `base` with each of `columns` flipped, and put them in `slots`.

    Every candidate's distance to a row is at least that row's `floor`. So rows are visited by
    rising floor, and a block of candidates stops when the floor passes all their k-th distances.
    If a few would keep a whole block going, as repeated values do, each scans its column alone.
    """
    n, n_neighbors, n_lanes = train.shape[1], keys.shape[2], blocks.shape[2]
    floor, extra, sign = np.empty(n), np.zeros(n), 1.0 if adding else -1.0
    order = np.empty(n, np.int64)
    buckets = np.empty(n, np.int64)
    ends = np.empty(_N_BUCKETS, np.int64)
    nearest = np.empty((n_neighbors, n_lanes), np.int64)
    own, found, minima = np.empty(n_lanes), np.empty(n_lanes, np.int64), np.empty(_RUN, np.int64)
    for query in range(len(test)):
        if adding:
            _distances(train, test[query], is_squared, base, floor)
        else:
            _split_distances(train, test[query], is_squared, base, floor, extra)
        lowest = _bucket_order(floor, order, ends, buckets)
        for block in range(len(blocks)):
            first = block * n_lanes
            for lane in range(n_lanes):
                own[lane] = test[query, columns[min(first + lane, len(columns) - 1)]]
            nearest[:], visited, bucket, bound = _FAR, 0, 0, _FAR
            n_used = min(n_lanes, len(columns) - first)
            while visited < n:
                while ends[bucket] == visited:
                    bucket += 1
                # Within a bucket the row numbers rise, so no later row has a smaller key.
                bound = (max(lowest + bucket, 0) << _BUCKET_SHIFT if bucket else 0) | order[visited]
                n_open = 0
                for lane in range(n_used):
                    n_open += nearest[n_neighbors - 1, lane] >= bound
                if n_open == 0 or (visited >= _RUN and 2 * n_open * n < n_lanes * ends[bucket]):
                    break
                stop = min(ends[bucket], visited + _RUN)
                for at in range(visited, stop):
                    row, n_closer = order[at], 0
                    least, most = floor[row], extra[row]
                    for lane in range(n_lanes):
                        term = _term(blocks[block, row, lane] - own[lane], is_squared)
                        found[lane] = _key(least + (most + sign * term), row, index_mask)
                        n_closer += found[lane] < nearest[n_neighbors - 1, lane]
                    if n_closer:
                        for rank in range(n_neighbors):
                            for lane in range(n_lanes):
                                held, key = nearest[rank, lane], found[lane]
                                nearest[rank, lane], found[lane] = min(held, key), max(held, key)
                visited = stop
            for lane in range(n_used):
                out, limit = keys[slots[first + lane], query], nearest[n_neighbors - 1, lane]
                if visited < n and limit >= bound:
                    values, rule = train[columns[first + lane]], (sign, is_squared, index_mask)
                    _scan(values, own[lane], floor, extra, rule, minima, out)
                else:
                    for rank in range(n_neighbors):
                        out[rank] = nearest[rank, lane]


@kernel
def _scan(
    values: np.ndarray,
    own: float,
    floor: np.ndarray,
    extra: np.ndarray,
    rule: tuple,
    minima: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """One candidate's neighbours among all rows.

    Rows are dealt into piles on the vector units. The k nearest lie in the k piles with the
    least minima, so only those are searched.
    """
    (sign, is_squared, index_mask), n, n_piles = rule, len(values), len(minima)
    minima[:], nearest[:] = _FAR, _FAR
    for start in range(0, n, n_piles):
        for pile in range(min(n_piles, n - start)):
            row = np.uint64(start + pile)
            distance = floor[row] + (extra[row] + sign * _term(values[row] - own, is_squared))
            minima[pile] = min(minima[pile], _key(distance, start + pile, index_mask))
    for key in minima:
        if key < nearest[-1]:
            _insert(nearest, key)
    for pile in range(n_piles):
        if minima[pile] <= nearest[-1]:
            for at in range(pile, n, n_piles):
                distance = floor[at] + (extra[at] + sign * _term(values[at] - own, is_squared))
                key = _key(distance, at, index_mask)
                if key < nearest[-1] and key != minima[pile]:
                    _insert(nearest, key)


@kernel
def _weight(key: int, closest: int, index_mask: int, is_squared: bool) -> float:
    """The inverse distance; but if some neighbours coincide with the query, only they count."""
    if closest <= index_mask:
        return 1.0 if key <= index_mask else 0.0
    distance = np.int64(key & ~index_mask).view(np.float64)
    return 1 / (np.sqrt(distance) if is_squared else distance)


@kernel
def vote(
    keys: np.ndarray,
    index_mask: int,
    by_distance: bool,
    is_squared: bool,
    y: np.ndarray,
    codes: np.ndarray,
    wants_labels: bool,
) -> np.ndarray:
    n_subsets, n_test, n_neighbors = keys.shape
    width = 1 if wants_labels or len(codes) == 2 else len(codes)
    out, votes = np.empty((n_subsets, width, n_test)), np.zeros(len(codes))
    for subset in range(n_subsets):
        for query in range(n_test):
            closest, total, most, winner = keys[subset, query, 0], 0.0, -1.0, 0
            for rank in range(n_neighbors):
                key = keys[subset, query, rank]
                weight = _weight(key, closest, index_mask, is_squared) if by_distance else 1.0
                label = y[key & index_mask]
                votes[label] += weight
                total += weight
                wins = (votes[label] > most) | ((votes[label] == most) & (label < winner))
                most, winner = max(most, votes[label]), label if wins else winner
            for column in range(width):
                share = votes[len(codes) - width + column] / total
                out[subset, column, query] = codes[winner] if wants_labels else share
            for rank in range(n_neighbors):
                votes[y[keys[subset, query, rank] & index_mask]] = 0.0
    return out


@kernel
def average(
    keys: np.ndarray, index_mask: int, by_distance: bool, is_squared: bool, y: np.ndarray
) -> np.ndarray:
    n_subsets, n_test, n_neighbors = keys.shape
    out = np.empty((n_subsets, y.shape[1], n_test))
    for subset in range(n_subsets):
        for target in range(y.shape[1]):
            for query in range(n_test):
                closest, weighted, total = keys[subset, query, 0], 0.0, 0.0
                for rank in range(n_neighbors):
                    key = keys[subset, query, rank]
                    weight = _weight(key, closest, index_mask, is_squared) if by_distance else 1.0
                    weighted += weight * y[key & index_mask, target]
                    total += weight
                out[subset, target, query] = weighted / total
    return out
