"""The vector path for the processor that Numba compiles for."""

import platform
from typing import Final, NamedTuple

from numba import config
from numba.core.codegen import get_host_cpu_features


class Path(NamedTuple):
    name: str
    lanes: int  # 32-bit lanes in one register
    tile_registers: int  # times PANEL, the accumulators of an inner loop: half of all the registers
    has_vnni: bool  # one instruction multiplies four bytes and adds them to a 32-bit sum


def choose_path(machine: str, features: str) -> Path:
    """Pick the path from the architecture and an LLVM feature list, such as ``+avx2,-avx512f``."""
    enabled = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    if "avx512bw" in enabled:
        return Path("avx512", 16, 4, "avx512vnni" in enabled)
    if "avx2" in enabled:
        return Path("avx2", 8, 2, "avxvnni" in enabled)
    return Path("generic", 4, 4 if machine.lower() in ("arm64", "aarch64") else 2, False)


_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
PATH: Final = choose_path(platform.machine(), _FEATURES)

#: Rows that lie side by side in the lanes of one vector.
TILE: Final = PATH.lanes * PATH.tile_registers

#: Queries that share each load of a tile.
PANEL: Final = 4
