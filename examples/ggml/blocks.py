"""ggml's quantised blocks as bytes, made and read without ggml."""

import numpy as np

from kernelgate.errors import UserError

# gguf can only read these types. Any bytes are a valid block, given finite float16 scales at
# these offsets.
SCALE_OFFSETS = {
    "q2_K": (80, 82),
    "q3_K": (108,),
    "q4_K": (0, 2),
    "q5_K": (0, 2),
    "q6_K": (208,),
    "iq2_xxs": (0,),
    "iq3_s": (0,),
    "iq4_nl": (0,),
    "iq4_xs": (0,),
}
# The types of a dot product's second row. A value is its level times its block's scale.
ACTIVATIONS = {
    "q8_0": np.dtype([("scale", "f2"), ("levels", "i1", 32)]),
    "q8_1": np.dtype([("scale", "f2"), ("total", "f2"), ("levels", "i1", 32)]),
    "q8_K": np.dtype([("scale", "f4"), ("levels", "i1", 256), ("sums", "i2", 16)]),
}


def _gguf(kind):
    try:
        import gguf
    except ImportError:
        raise UserError("the reference needs the gguf package. Run: pip install gguf") from None
    return gguf, gguf.GGMLQuantizationType[kind.upper()]


def quantise(kind, values):
    gguf, code = _gguf(kind)
    return gguf.quantize(values, code)


def dequantise(kind, data):
    gguf, code = _gguf(kind)
    return gguf.dequantize(data, code).astype(np.float64)


def random_weights(rng, kind, n):
    if kind not in SCALE_OFFSETS:
        return quantise(kind, rng.standard_normal(n, dtype=np.float32))
    gguf, code = _gguf(kind)
    length, nbytes = gguf.GGML_QUANT_SIZES[code]
    blocks = rng.integers(0, 256, (n // length, nbytes), np.uint8)
    for offset in SCALE_OFFSETS[kind]:
        scales = rng.uniform(0.005, 0.02, (len(blocks), 1)).astype(np.float16)
        blocks[:, offset : offset + 2] = scales.view(np.uint8)
    return blocks.ravel()


def block_length(kind):
    return ACTIVATIONS[kind]["levels"].shape[0]


def pack(kind, scales, levels):
    """Activations, from a column of scales and a row of levels for each block."""
    blocks = np.zeros(len(levels), ACTIVATIONS[kind])
    blocks["scale"], blocks["levels"] = scales.ravel(), levels
    if kind == "q8_1":
        blocks["total"] = scales.ravel() * levels.sum(axis=1)
    if kind == "q8_K":
        blocks["sums"] = levels.reshape(len(levels), 16, 16).sum(axis=2)
    return blocks.view(np.uint8)
