#!/usr/bin/env python3
"""Replays the logs of test-llama-archs and test-fusion, so that the Metal path runs with no Mac.

The "backend library" beside it is JSON: for each model, its rows or a way to go wrong.
"""

import json
import os
import sys
from pathlib import Path

options = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
models = json.loads(Path(sys.argv[0]).with_name("libggml-metal.dylib").read_text())


def log(level, text):
    print(f"0.00.041.151 {level} {text}", file=sys.stderr, flush=True)


if sys.argv[0].endswith("test-llama-archs"):
    for name in models:
        Path(options["-o"], f"{name}.gguf").write_text(name + options["-s"])
    sys.exit(0)

if options["--device"] != "MTL0":
    log("W", f"main: device '{options['--device']}' not found - skipping")
    sys.exit(0)

path = options["--model"]
model, arch = models[Path(path).stem], Path(path).stem.rpartition("-")[0]
log("I", "main: running fusion test over 1 models on 'MTL'")
if model.get("fault") == "crash":
    os.abort()
if model.get("fault") == "loses its log" and not Path(path + ".seen").exists():
    Path(path + ".seen").touch()
    sys.exit(0)
if model.get("fault") == "load":
    log("E", f"main: {path}: failed to load model: {path}")
else:
    log("I", f"main: {arch:20} ({path}) done")
rows, nmse = model.get("rows", []), float(model.get("nmse", 1e-14))
status, kind = "ok" if nmse <= 1e-4 else "FAIL", "moe" if "moe" in arch else "dense"
log("I", "arch  moe  mode  label  fused unfused expected  nmse_fus  nmse_dev status")
for mode, label, count in rows:
    figures = f"{count:7} {0:7} {0:7} {nmse:10.2e} {1e-7:10.2e}"
    log("I", f"{arch:20} {kind:4} {mode:8} {label:22} {figures} {status}")
failed = len(rows) * (status == "FAIL")
log("I", f"summary: {len(rows) - failed} ok, {failed} failed")
sys.exit(failed % 256)
