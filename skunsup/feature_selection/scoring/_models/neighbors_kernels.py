"""Loops that find each test row's nearest training rows on many subsets.

A neighbour is one integer, its key: the bits of its distance (squared, if Euclidean), rounded
to make room for its row number in the lowest bits. Keys order as distances do, and break ties
by row. The training data is held by column, and the test data by row.
"""

import numpy as np

from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop

_FAR = np.iinfo(np.int64).max
# Candidates are updated this many at a time, on the vector units.
_LANES = 32
# Rows are taken this many at a time between decisions.
_RUN = 128
# Training rows are bucketed by the leading bits of their distance: eight buckets an octave.
_BUCKET_SHIFT = 49
_N_BUCKETS = 256
# Visiting a row by its rank costs as much as this many rows of a scan on the vector units.
_VISIT_COST = 8
# So many training rows stay in the processor's cache while all the test rows pass.
_ROWS_PER_TILE = 512


@kernel
def _in_vectors(train: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Lay `columns` out as (vector, training row, lane), filled up with the last of them."""
    vectors = np.empty(((len(columns) - 1) // _LANES + 1, train.shape[1], _LANES))
    for vector in range(len(vectors)):
        for lane in range(_LANES):
            values = train[columns[min(vector * _LANES + lane, len(columns) - 1)]]
            for row in range(len(values)):
                vectors[vector, row, lane] = values[row]
    return vectors


@kernel
def _term(difference: float, is_squared: bool) -> float:
    return difference * difference if is_squared else abs(difference)


@kernel
def _key(distance: float, row: int, index_mask: int) -> np.int64:
    return (np.float64(distance).view(np.int64) + (index_mask >> 1)) & ~index_mask | row


@kernel
def _insert(nearest: np.ndarray, key: int) -> None:
    """Put `key` in its place among the sorted `nearest`, of which the last drops out."""
    for rank in range(len(nearest)):
        nearest[rank], key = min(nearest[rank], key), max(nearest[rank], key)


@kernel
def _distances(
    train: np.ndarray, point: np.ndarray, is_squared: bool, columns: np.ndarray, out: np.ndarray
) -> None:
    out[:] = 0.0
    _add_distances(train, point, is_squared, columns, out)


@kernel
def _add_distances(
    train: np.ndarray, point: np.ndarray, is_squared: bool, columns: np.ndarray, out: np.ndarray
) -> None:
    _add_distances_from(np.uint64(0), train, point, is_squared, columns, out)


@kernel
def _add_distances_from(
    first: np.uint64,
    train: np.ndarray,
    point: np.ndarray,
    is_squared: bool,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """For the rows from `first` on. Four columns share a pass over `out`, and keep their order."""
    n_rows = np.uint64(len(out))
    n_in_fours = len(columns) - len(columns) % 4
    for at in range(0, n_in_fours, 4):
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        own_a, own_b, own_c, own_d = point[a], point[b], point[c], point[d]
        for place in range(n_rows):
            row = first + place
            total = out[place] + _term(train[a, row] - own_a, is_squared)
            total += _term(train[b, row] - own_b, is_squared)
            total += _term(train[c, row] - own_c, is_squared)
            out[place] = total + _term(train[d, row] - own_d, is_squared)
    for column in columns[n_in_fours:]:
        own = point[column]
        for place in range(n_rows):
            out[place] += _term(train[column, first + place] - own, is_squared)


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
    rest[:] = 0.0
    top[:] = 0.0
    for column in columns:
        values = train[column]
        own = point[column]
        for row in range(len(rest)):
            term = _term(values[row] - own, is_squared)
            largest = top[row]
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
    keys[:] = _FAR
    n = train.shape[1]
    for start in range(0, n, _ROWS_PER_TILE):
        first = np.uint64(start)
        distances = np.empty(min(_ROWS_PER_TILE, n - start))
        for query in range(len(test)):
            if must_stop(len(distances) * (len(columns) + keys.shape[1])):
                return
            distances[:] = 0.0
            _add_distances_from(first, train, test[query], is_squared, columns, distances)
            _keep_nearer(first, distances, index_mask, keys[query])


@kernel
def _keep_nearest(distances: np.ndarray, index_mask: int, nearest: np.ndarray) -> None:
    nearest[:] = _FAR
    _keep_nearer(np.uint64(0), distances, index_mask, nearest)


@kernel
def _keep_nearer(
    first: np.uint64, distances: np.ndarray, index_mask: int, nearest: np.ndarray
) -> None:
    """Let the rows from `first` on displace those of `nearest`."""
    limit = nearest[-1]
    start = int(np.int64(first))
    for place in range(len(distances)):
        key = _key(distances[place], start + place, index_mask)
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
        values = train[column]
        order = train_orders[subset]
        middle = 0
        last = -1
        for query in test_orders[subset]:
            nearest = keys[subset, query]
            own = test[query, column]
            if last >= 0 and own == test[last, column]:
                for rank in range(len(nearest)):
                    nearest[rank] = keys[subset, last, rank]
                continue
            while middle < n and values[order[middle]] < own:
                middle += 1
            # Repeated values can make it a walk over all the rows.
            if must_stop(n):
                return
            nearest[:] = _FAR
            last = query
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
        count = ends[bucket]
        ends[bucket] = total
        total += count
    for row in range(len(distances)):
        bucket = np.uint64(buckets[row])
        order[np.uint64(ends[bucket])] = row
        ends[bucket] += 1
    return lowest


@kernel
def _least_key(lowest: int, bucket: int, row: int) -> int:
    """A bound on the keys of `row` in `bucket` and of all the rows that follow it in order."""
    # Within a bucket the row numbers rise.
    return (max(lowest + bucket, 0) << _BUCKET_SHIFT if bucket else 0) | row


@kernel
def with_blocks(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    base: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Find the neighbours on `base` with each block of `columns` added.

    A row's distance on the base is a floor for its distance with a block. So rows are visited by
    rising floor, until that passes the k-th distance or a scan of them all is cheaper.
    """
    n = train.shape[1]
    floor = np.empty(n)
    distances = np.empty(n)
    order = np.empty(n, np.int64)
    buckets = np.empty(n, np.int64)
    ends = np.empty(_N_BUCKETS, np.int64)
    for query in range(len(test)):
        if must_stop(n * (len(base) + len(columns))):
            return
        point = test[query]
        _distances(train, point, is_squared, base, floor)
        lowest = _bucket_order(floor, order, ends, buckets)
        for block in range(len(keys)):
            members = columns[bounds[block] : bounds[block + 1]]
            nearest = keys[block, query]
            nearest[:] = _FAR
            for row in order[: n // _VISIT_COST]:
                if nearest[-1] < _least_key(lowest, buckets[row], row):
                    break
                distance = floor[row]
                for column in members:
                    distance += _term(train[column, row] - point[column], is_squared)
                key = _key(distance, row, index_mask)
                if key < nearest[-1]:
                    _insert(nearest, key)
            else:
                for row in range(n):
                    distances[row] = floor[row]
                _add_distances(train, point, is_squared, members, distances)
                _keep_nearest(distances, index_mask, nearest)


@kernel
def without_blocks(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    kept: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Find the neighbours on `kept` and all but one block of `columns`, for each block.

    A distance is the sum over the blocks before that one and over those after it. Subtracting
    the block's share instead would cancel, and break ties by rounding.
    """
    n = train.shape[1]
    before = np.empty(n)
    after = np.zeros((len(keys), n))
    distances = np.empty(n)
    for query in range(len(test)):
        # A block's columns are added on the way back and on the way forth, and then ranked.
        if must_stop(n * (len(kept) + 3 * len(columns))):
            return
        point = test[query]
        for block in range(len(keys) - 1, 0, -1):
            for row in range(n):
                after[block - 1, row] = after[block, row]
            members = columns[bounds[block] : bounds[block + 1]]
            _add_distances(train, point, is_squared, members, after[block - 1])
        _distances(train, point, is_squared, kept, before)
        for block in range(len(keys)):
            for row in range(n):
                distances[row] = before[row] + after[block, row]
            _keep_nearest(distances, index_mask, keys[block, query])
            members = columns[bounds[block] : bounds[block + 1]]
            _add_distances(train, point, is_squared, members, before)


@kernel
def on_flips(
    train: np.ndarray,
    test: np.ndarray,
    is_squared: bool,
    index_mask: int,
    base: np.ndarray,
    adding: bool,
    columns: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Find the neighbours on `base` with each of `columns` flipped, and put them in `slots`.

    Every candidate's distance to a row is at least that row's `floor`. So rows are visited by
    rising floor, and a vector of candidates stops when the floor passes all their k-th distances.
    If a few would keep a whole vector going, as repeated values do, each scans its column alone.
    """
    n = train.shape[1]
    n_neighbors = keys.shape[2]
    vectors = _in_vectors(train, columns)
    n_lanes = vectors.shape[2]
    sign = 1.0 if adding else -1.0
    floor = np.empty(n)
    extra = np.zeros(n)
    order = np.empty(n, np.int64)
    buckets = np.empty(n, np.int64)
    ends = np.empty(_N_BUCKETS, np.int64)
    nearest = np.empty((n_neighbors, n_lanes), np.int64)
    own = np.empty(n_lanes)
    found = np.empty(n_lanes, np.int64)
    minima = np.empty(_RUN, np.int64)
    for query in range(len(test)):
        if must_stop(n * (len(base) + len(columns) + _VISIT_COST)):
            return
        if adding:
            _distances(train, test[query], is_squared, base, floor)
        else:
            _split_distances(train, test[query], is_squared, base, floor, extra)
        lowest = _bucket_order(floor, order, ends, buckets)
        for vector in range(len(vectors)):
            first = vector * n_lanes
            for lane in range(n_lanes):
                own[lane] = test[query, columns[min(first + lane, len(columns) - 1)]]
            nearest[:] = _FAR
            visited = 0
            bucket = 0
            bound = _FAR
            n_used = min(n_lanes, len(columns) - first)
            while visited < n:
                while ends[bucket] == visited:
                    bucket += 1
                bound = _least_key(lowest, bucket, order[visited])
                n_open = 0
                for lane in range(n_used):
                    n_open += nearest[n_neighbors - 1, lane] >= bound
                if n_open == 0 or (visited >= _RUN and 2 * n_open * n < n_lanes * ends[bucket]):
                    break
                stop = min(ends[bucket], visited + _RUN)
                for at in range(visited, stop):
                    row = order[at]
                    least = floor[row]
                    most = extra[row]
                    n_closer = 0
                    for lane in range(n_lanes):
                        term = _term(vectors[vector, row, lane] - own[lane], is_squared)
                        found[lane] = _key(least + (most + sign * term), row, index_mask)
                        n_closer += found[lane] < nearest[n_neighbors - 1, lane]
                    if n_closer:
                        for rank in range(n_neighbors):
                            for lane in range(n_lanes):
                                held = nearest[rank, lane]
                                key = found[lane]
                                nearest[rank, lane] = min(held, key)
                                found[lane] = max(held, key)
                visited = stop
            for lane in range(n_used):
                out = keys[slots[first + lane], query]
                if visited < n and nearest[n_neighbors - 1, lane] >= bound:
                    values = train[columns[first + lane]]
                    _scan(
                        values, own[lane], floor, extra, sign, is_squared, index_mask, minima, out
                    )
                else:
                    for rank in range(n_neighbors):
                        out[rank] = nearest[rank, lane]


@kernel
def _scan(
    values: np.ndarray,
    own: float,
    floor: np.ndarray,
    extra: np.ndarray,
    sign: float,
    is_squared: bool,
    index_mask: int,
    minima: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """One candidate's neighbours among all rows.

    Rows are dealt into piles on the vector units. The k nearest lie in the k piles with the
    least minima, so only those are searched.
    """
    n = len(values)
    n_piles = len(minima)
    minima[:] = _FAR
    nearest[:] = _FAR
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
