"""`<BACKEND>.device.json`: which device recorded a fusion baseline, as counts differ by GPU."""

import json
from pathlib import Path

from kernelgate.baselines.document import Document, Proposal
from kernelgate.files import read_state

FORMAT_VERSION = 1


def recorded_devices(path: Path) -> dict[str, str]:
    """By where the baseline is: `baselines` or `checkout`. It only ever adds a hint to a failure,
    so a file that cannot be read counts as empty."""
    state = read_state(path)
    devices = state.get("recorded_on") if isinstance(state, dict) else None
    return devices if isinstance(devices, dict) else {}


def with_device(path: Path, place: str, name: str) -> Proposal:
    state = {"format": FORMAT_VERSION, "recorded_on": recorded_devices(path) | {place: name}}
    return Document.read(path).rewritten(json.dumps(state, indent=2).splitlines())
