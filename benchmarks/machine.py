"""Sets up the process for a fair race, and describes the machine.

OpenBLAS reads its variables as it loads, so this module imports NumPy only inside functions.
"""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

#: For each of nearkin's lesser processor paths, what holds both sides to its instructions.
HELD = {
    "avx2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "OPENBLAS_CORETYPE": "Haswell",
        "FAISS_OPT_LEVEL": "AVX2",  # Builds with a library for each instruction set read this one,
        "FAISS_SIMD_LEVEL": "AVX2",  # and builds that choose at run time read this.
    },
    "generic": {
        "NUMBA_CPU_NAME": "nehalem",
        "NUMBA_CPU_FEATURES": "+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt",
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
        "OPENBLAS_CORETYPE": "Nehalem",
        "FAISS_OPT_LEVEL": "generic",
        "FAISS_SIMD_LEVEL": "NONE",
    },
}
LESSER_PATHS = {"avx512": ["avx2", "generic"], "avx2": ["generic"], "generic": []}
PACKAGES = (
    "nearkin",
    "dask",
    "implicit",
    "numba",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "faiss-cpu",
    "gower",
    "usearch",
    "numkong",
    "sparse_dot_topn",
    "pykdtree",
    "pynanoflann",
    "shapely",
    "rtree",
)


class Settings(NamedTuple):
    rows: int
    queries: int
    threads: int
    path: str  # nearkin's processor path
    is_held: bool  # to that path, on a processor that has a better one


def choose_blas_kernel() -> None:
    """The OpenBLAS inside FAISS falls back to a slow kernel on processors newer than itself."""
    features = get_host_cpu_features()
    if features.get("avx512vl"):
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    elif features.get("avx2"):
        os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()} ({get_host_cpu_name()})"


def kernels(settings: Settings) -> str:
    """The instruction set that each side is really using."""
    import faiss
    from threadpoolctl import threadpool_info

    blas = sorted(
        f"{Path(pool['filepath']).parent.stem}'s {pool['internal_api']} {pool['version']}: "
        f"{pool.get('architecture', 'its own choice')}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    )
    return "; ".join([f"nearkin: {settings.path}", f"FAISS: {faiss.get_compile_options().strip()}", *blas])


def describe(settings: Settings) -> dict[str, str]:
    return {
        "Processor": processor_name(),
        "Threads": f"{settings.threads} for each side",
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "Versions": ", ".join(f"{package} {version(package)}" for package in PACKAGES),
        "Kernels": kernels(settings),
    }
