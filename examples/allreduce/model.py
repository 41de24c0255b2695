"""All-reduce latency on six devices, as a discrete-event model that really sums its vectors.

Time is counted in whole picoseconds, so every machine gives the same figures.
"""

import argparse
import itertools
import json
import operator
import sys
from collections import Counter, defaultdict

import simpy

DEVICES, COLUMNS, CORES = 6, 3, 4
ELEMENT_BYTES = 8
LINK_LATENCY = 500_000
LINK_PER_BYTE = 40  # 25 GB/s each way
CORE_LATENCY = 50_000
ADD_PER_BYTE = 5


class Network:
    def __init__(self, env, topology):
        self.env, self.topology = env, topology
        self.links = defaultdict(lambda: simpy.Resource(env))
        self.inboxes = defaultdict(lambda: simpy.Store(env))
        self.counters = Counter()

    def rings(self, device):
        """The rings that a device reduces over, in turn: all six, or its row, then its column."""
        if self.topology == "ring":
            return [range(DEVICES)]
        column = device % COLUMNS
        first = device - column
        return [range(first, first + COLUMNS), range(column, DEVICES, COLUMNS)]

    def route(self, source, target):
        """A mesh has no link between the ends of a row, so the middle device relays."""
        if self.topology == "mesh" and abs(source - target) == COLUMNS - 1:
            return [source, (source + target) // 2, target]
        return [source, target]

    def carry(self, source, target, values):
        size = len(values) * ELEMENT_BYTES
        self.counters["messages"] += 1
        for link in itertools.pairwise(self.route(source, target)):
            self.counters.update(hops=1, link_bytes=size)
            with self.links[link].request() as turn:
                yield turn
                yield self.env.timeout(size * LINK_PER_BYTE)
            yield self.env.timeout(LINK_LATENCY)
        yield self.inboxes[source, target].put(values)

    def shift(self, ring, device, values):
        """Send to the next device of the ring, and wait for what the one before it sends."""
        place = ring.index(device)
        self.env.process(self.carry(device, ring[(place + 1) % len(ring)], values))
        return self.inboxes[ring[place - 1], device].get()


def add(left, right):
    return list(map(operator.add, left, right))


def adding_time(values):
    return len(values) * ELEMENT_BYTES * ADD_PER_BYTE


def reduce_cores(env, vectors):
    """A tree inside the device: the pairs of one level are added side by side."""
    while len(vectors) > 1:
        yield env.timeout(CORE_LATENCY + adding_time(vectors[0]))
        vectors = list(map(add, vectors[::2], vectors[1::2]))
    return vectors[0]


def all_reduce(network, device, rings, vector):
    """Reduce-scatter over the first ring, all-reduce this device's share over the rest, gather."""
    if not rings:
        return vector
    ring = rings[0]
    count, place = len(ring), ring.index(device)
    cuts = [len(vector) * index // count for index in range(count + 1)]
    chunks = [vector[start:end] for start, end in itertools.pairwise(cuts)]
    for step in range(count - 1):
        received = yield network.shift(ring, device, chunks[place - step])
        yield network.env.timeout(adding_time(received))
        chunks[place - step - 1] = add(chunks[place - step - 1], received)
    own = (place + 1) % count
    chunks[own] = yield from all_reduce(network, device, rings[1:], chunks[own])
    for step in range(count - 1):
        chunks[own - step - 1] = yield network.shift(ring, device, chunks[own - step])
    return list(itertools.chain.from_iterable(chunks))


def multiples(weight, length):
    return range(weight, weight * (length + 1), weight)


def run_device(network, device, length):
    # Each core has a bit of its own, so a vector that is lost or added twice shows in the sum.
    vectors = [multiples(1 << (device * CORES + core), length) for core in range(CORES)]
    local = yield from reduce_cores(network.env, vectors)
    total = yield from all_reduce(network, device, network.rings(device), local)
    yield network.env.timeout(CORE_LATENCY)  # the broadcast back to the cores
    return total


def simulate(topology, size):
    """The rows to print. Exits with status 1 unless every device ends with the right sums."""
    env, length = simpy.Environment(), size // ELEMENT_BYTES
    network = Network(env, topology)
    devices = [env.process(run_device(network, device, length)) for device in range(DEVICES)]
    env.run()
    expected = list(multiples((1 << DEVICES * CORES) - 1, length))
    for device, process in enumerate(devices):
        if process.is_alive or process.value != expected:
            sys.exit(f"{topology}: device {device} did not end with the right sums")
    rows = [{"metric": "latency", "value": env.now / 1e6, "unit": "us"}]
    rows += [{"metric": name, "value": count} for name, count in network.counters.items()]
    return [row | {"better": "lower"} for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topology", choices=["ring", "torus", "mesh"], required=True)
    parser.add_argument("--bytes", type=int, required=True, help="the size of each core's vector")
    arguments = parser.parse_args()
    if arguments.bytes <= 0 or arguments.bytes % ELEMENT_BYTES:
        parser.error(f"--bytes must be a positive multiple of {ELEMENT_BYTES}")
    for row in simulate(arguments.topology, arguments.bytes):
        print(json.dumps(row))


if __name__ == "__main__":
    main()
