"""The same exact answers with an NVIDIA GPU, as an extra.

`tracing` turns a measure's own definition into Triton code, which `kernels` run. With those, `screens` bound
distances from below, and `search` has the processor's float64 formula confirm the few rows that pass.
`blocks` works out whole matrices on the card, bit for bit as the processor does.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("torch", "triton"))):
    raise ModuleNotFoundError(
        'device="cuda" needs PyTorch and Triton. Run pip install "torch>=2.11" "triton>=3.6" and try again.',
        name="triton",
    )
