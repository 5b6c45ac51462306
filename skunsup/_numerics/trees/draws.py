"""Random draws that are hashes of the tree, the node and the column.

No stream of numbers is used up, so a column gets the same draws at a node whatever else is in its
pool. Forests on similar pools are then similar, and the difference of their scores is less noisy.
"""

import numpy as np

from skunsup._core.execution.jit import inlined_kernel

_NO_TICKET = np.uint32(2**32 - 1)
_FRACTION_BITS = 53


@inlined_kernel
def mixed(seed: int, number: int) -> np.uint64:
    """Give 64 random bits for a pair of numbers: SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = np.uint64(seed) + (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined_kernel
def as_fraction(bits: np.uint64) -> float:
    return np.int64(bits >> np.uint64(64 - _FRACTION_BITS)) / 2.0**_FRACTION_BITS


@inlined_kernel
def member_mask(n_members: int) -> np.uint32:
    """The low bits of a ticket, which hold a position in the pool."""
    mask = 1
    while mask < n_members:
        mask = 2 * mask + 1
    return np.uint32(mask)


@inlined_kernel
def deal_tickets(seed: np.uint64, keys: np.ndarray, mask: np.uint32, tickets: np.ndarray) -> None:
    """Give each member of a pool a random number. Members are drawn from the lowest upwards.

    `keys` are random already, so two multiplications mix the seed in well enough. Their factors
    are odd numbers with well-spread bits: the golden ratio's, and one of MurmurHash3's. The bits
    in `mask` are then replaced by the member's position, so a ticket is unique and names its owner.
    """
    salt = np.uint32(seed)
    for member in range(len(keys)):
        bits = np.uint32(np.uint32(keys[member] ^ salt) * np.uint32(0x9E3779B1))
        bits = np.uint32(np.uint32(bits ^ np.uint32(bits >> 15)) * np.uint32(0x85EBCA6B))
        tickets[member] = np.uint32(bits | mask) - np.uint32(mask - member)


@inlined_kernel
def next_ticket(tickets: np.ndarray, n_members: int, lowest: np.uint32) -> np.uint32:
    """The least of the tickets from `lowest` on. Earlier ones wrap around to large numbers."""
    distance = _NO_TICKET
    for member in range(n_members):
        distance = min(distance, np.uint32(tickets[member] - lowest))
    return np.uint32(lowest + distance)
