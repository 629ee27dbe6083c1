"""Every processor path gives the same bits. Each runs in a process with Numba's target overridden."""

import platform

import pytest
from numba.core.codegen import get_host_cpu_features

from nearkin.compiled.processor import PATH, choose_path
from tests.processes import run_python
from tests.search.processors import fingerprint

AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2"
AVX512 = f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
TARGETS = {
    "generic": ("generic", ""),
    "avx2": ("haswell", AVX2),
    "avx512": ("skylake-avx512", AVX512),
    "avx512 vnni": ("cascadelake", f"{AVX512},+avx512vnni"),
}
HOST = set(get_host_cpu_features().split(","))

x86_only = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")


def case(target, *expected):
    """Groups are dealt out before lone tests, so no worker is left with these long ones at the end."""
    return pytest.param(target, *expected, marks=pytest.mark.xdist_group(target))


def run_for(target, code, **variables):
    name, features = TARGETS[target]
    code = f"from tests.search.processors import *; {code}"
    return run_python(code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features, **variables)


def can_run(target):
    return set(TARGETS[target][1].split(",")) - {""} <= HOST


@pytest.mark.parametrize("target", [case(target) for target in TARGETS])
def test_every_path_gives_the_same_bits(target, tmp_path):
    only_bytes = target.split()[0] == PATH.name  # VNNI changes nothing else
    report = "from nearkin.compiled.processor import PATH; "
    report += f"print(PATH.name, PATH.has_vnni, fingerprint({only_bytes}))"
    if f"{PATH.name}{' vnni' * PATH.has_vnni}" == target:
        pytest.skip("this is the path that the others are compared with")
    if can_run(target):
        found = run_for(target, report)
    elif target.startswith("avx512") and can_run("avx2"):
        found = run_for("avx2", f"emulate_avx512({'vnni' in target}); {report}", NEARKIN_CACHE_DIR=tmp_path)
    else:
        pytest.skip("this processor cannot run that path")
    assert found == f"{target.split()[0]} {'vnni' in target} {fingerprint(only_bytes)}"


@x86_only
@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        case("generic", ("pmullw", "xmm")),
        case("avx2", ("vpmaddubsw", "ymm")),
        case("avx512", ("vpmaddubsw", "zmm")),
        case("avx512 vnni", ("vpdpbusd", "zmm")),
    ],
)
def test_each_path_compiles_to_its_own_instructions(target, instruction, tmp_path):
    assert repr(instruction) in run_for(target, "print(instructions())", NEARKIN_CACHE_DIR=tmp_path)


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("+avx2,+avx512bw,-avx512vnni", ("avx512", False)),
        ("+avx2,+avx512f,-avx512bw", ("avx2", False)),
        ("+avx2,+avxvnni", ("avx2", True)),
        ("+sse4.2,-avx2", ("generic", False)),
    ],
)
def test_the_path_follows_the_features(features, expected):
    path = choose_path("x86_64", features)
    assert (path.name, path.has_vnni) == expected


def test_arm_uses_its_32_registers_though_llvm_may_list_no_features():
    assert choose_path("arm64", "").tile_registers == 2 * choose_path("x86_64", "").tile_registers
