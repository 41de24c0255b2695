"""Google Benchmark (Debian's libbenchmark-dev) timing the same machine code as kernelgate."""

import json

from common import run

from kernelgate.kernels.arguments import Buffer, Role

HARNESS = """
#include <benchmark/benchmark.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

static void *load(const char *path, size_t size) {{
    void *data = aligned_alloc(64, (size + 63) / 64 * 64);
    FILE *file = fopen(path, "rb");
    if (fread(data, 1, size, file) != size) abort();
    fclose(file);
    return data;
}}

static void kernel(benchmark::State &state) {{
    auto call = (void (*)({types}))dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "{symbol}");
    {buffers}
    for (auto _ : state) call({arguments});
}}
BENCHMARK(kernel);
BENCHMARK_MAIN();
"""


def build_peer(case, folder):
    """A Google Benchmark program that calls the case's function on its first seed's inputs."""
    folder.mkdir(parents=True)
    types, names, buffers = [], [], []
    for index, argument in enumerate(case.calls[0]):
        if not isinstance(argument, Buffer):
            types.append("float" if argument.dtype.kind == "f" else f"{argument.dtype}_t")
            names.append(str(argument))
        elif argument.role != Role.RETURN:
            data = (
                argument.before.tobytes() if argument.role == Role.INPUT else bytes(argument.nbytes)
            )
            (folder / f"{index}.bin").write_bytes(data)
            buffers.append(f'static void *a{index} = load("{folder}/{index}.bin", {len(data)});')
            types.append("void *")
            names.append(f"a{index}")
    parts = {
        "types": ", ".join(types),
        "arguments": ", ".join(names),
        "buffers": "\n".join(buffers),
    }
    (folder / "peer.cpp").write_text(HARNESS.format(symbol=case.kernel.symbol, **parts))
    run("c++", "-O2", "peer.cpp", "-lbenchmark", "-lpthread", "-ldl", "-o", "peer", cwd=folder)
    return folder / "peer"


def peer_times(program, library, seconds, repetitions=1):
    """Nanoseconds a call, for each repetition."""
    options = [f"--benchmark_min_time={seconds}", f"--benchmark_repetitions={repetitions}"]
    done = run(program, *options, "--benchmark_format=json", env={"LIBRARY": str(library)})
    rows = json.loads(done.stdout)["benchmarks"]
    return [row["real_time"] for row in rows if row["run_type"] == "iteration"]
