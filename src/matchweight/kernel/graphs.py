"""Clusters from edges, each labelled with its least row, and the bridges that hold one together."""

import numpy as np

from matchweight.kernel.compiling import Longs, Rows, WordGrid, compiled, helper


@helper
def find_root(parents: Rows, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@helper
def flatten(parents: Rows) -> None:
    """Point every row at its root. A parent is never later than its child, so one pass does it."""
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


@compiled
def join_clusters(labels: Rows, left: Rows, right: Rows, marks: WordGrid) -> Rows:
    """The labels after following each edge in turn, except between clusters that share a mark.

    `marks` has a row of bits for each label, or no columns if any clusters may join.
    """
    parents, held = labels.copy(), marks.copy()
    for edge in range(len(left)):
        a, b = find_root(parents, left[edge]), find_root(parents, right[edge])
        root, other = min(a, b), max(a, b)
        clash = np.uint64(0)
        for word in range(held.shape[1]):
            clash |= held[root, word] & held[other, word]
        if not clash:
            parents[other] = root
            for word in range(held.shape[1]):
                held[root, word] |= held[other, word]
    flatten(parents)
    return parents


@compiled
def find_bridges(count: int, ends: Rows) -> Longs:
    """For each edge, how many nodes removing it would cut off: 0 unless it is a bridge.

    Edge e joins ends[2e] and ends[2e + 1]. This is Tarjan's search, without recursion.
    """
    # Each node's ends form a linked list. Everything is stored plus one, so that 0 means none.
    unread, following = np.zeros(count, np.int64), np.zeros(len(ends), np.int64)
    for end in range(len(ends)):
        following[end], unread[ends[end]] = unread[ends[end]], end + 1
    entered_by, visit = np.zeros(count, np.int64), np.zeros(count, np.int64)
    earliest, cut_off = np.zeros(count, np.int64), np.zeros(len(ends) // 2, np.int64)
    clock = 0
    for root in range(count):
        node = root if visit[root] == 0 else -1
        while node >= 0:
            if visit[node] == 0:
                clock += 1
                visit[node] = earliest[node] = clock
            end, entry = unread[node] - 1, entered_by[node] - 1
            if end >= 0:
                unread[node] = following[end]
                other = int(np.int64(ends[end ^ 1]))
                if visit[other] == 0:
                    entered_by[other], node = (end ^ 1) + 1, other
                elif end != entry and visit[other] < earliest[node]:
                    earliest[node] = visit[other]
            elif entry < 0:
                node = -1
            else:
                parent = int(np.int64(ends[entry ^ 1]))
                if earliest[node] == visit[node]:  # nothing below it reaches further back
                    cut_off[entry // 2] = clock - visit[node] + 1
                elif earliest[node] < earliest[parent]:
                    earliest[parent] = earliest[node]
                node = parent
    return cut_off
