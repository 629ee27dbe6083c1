"""What a process does when it is told to compile for another processor. Import nearkin late here."""

import hashlib
import re

import numpy as np
from scipy.sparse import csr_array

# The other screens use no instruction that these do not.
FINGERPRINTED = ("euclidean 8-bit", "manhattan 8-bit", "gower 8-bit", "gower float32", "labels")


def fingerprint(only_bytes=False):
    """A digest of every bit that each screen's searches return."""
    import nearkin as nk
    from nearkin.compiled.threads import Job
    from tests.search.problems import SCREENS, SHAPES, make_problem, scan_of, screened_index

    digest = hashlib.sha256()
    for name, (metric, screen) in SCREENS.items():
        if name not in FINGERPRINTED or (only_bytes and "8-bit" not in name):
            continue
        for seed, shape in enumerate(SHAPES):
            for columns in (3, 21, 150):
                problem = make_problem(metric, shape, columns, seed)
                for part in screened_index(problem, screen).query(problem.queries):
                    digest.update(np.ascontiguousarray(part))
        digest.update(nk.pairwise(problem.queries, problem.rows, problem.metric))
    if only_bytes:
        return digest.hexdigest()
    rows, queries, _ = make_problem("euclidean", "clustered", 3, 0, rows=5000)
    for k in (1, 10, 200):
        digest.update(np.concatenate(nk.Index(rows, algorithm="kd_tree").query(queries, k)))
    amounts = np.random.default_rng(0).lognormal(size=(70, 41))
    for metric in (nk.measures.Minkowski(0.5), "jensenshannon"):
        digest.update(nk.pairwise(amounts, metric=metric))
    flags = np.random.default_rng(0).random((5000, 150)) < 0.3
    for rows in (flags, csr_array(flags)):
        index = nk.Index(rows, "jaccard")
        scan_of(index).planner.build(Job(1))
        digest.update(np.concatenate(index.query(rows[:70])))
    digest.update(nk.pairwise(flags[:70], metric="jaccard"))
    return digest.hexdigest()


def emulate_avx512(has_vnni):
    """Take the AVX-512 path, with its three special instructions spelt out as Intel's manual defines them."""
    from llvmlite import ir

    from nearkin.compiled import processor

    processor.PATH = processor.choose_path("x86_64", "+avx512bw" + ",+avx512vnni" * has_vnni)
    processor.TILE = processor.PATH.lanes * processor.PATH.tile_registers
    from nearkin.compiled import vectors, words

    def sums_of_products(builder, left, right, group, left_is_signed):
        wide = ir.VectorType(ir.IntType(32), left.type.count)
        left = (builder.sext if left_is_signed else builder.zext)(left, wide)
        products = builder.mul(left, builder.sext(right, wide))
        total, *rest = (
            vectors.shuffle(builder, products, list(range(i, wide.count, group))) for i in range(group)
        )
        for part in rest:
            total = builder.add(total, part)
        return total

    def call(builder, name, returns, *args):
        if name == "llvm.x86.avx512.vpdpbusd.512":
            return builder.add(args[0], sums_of_products(builder, *args[1:], 4, False))
        if name == "llvm.x86.avx512.pmaddw.d.512":
            return sums_of_products(builder, *args, 2, True)
        assert name == "llvm.x86.avx512.pmaddubs.w.512"
        sums = sums_of_products(builder, *args, 2, False)
        for sign, bound in ((">", 32767), ("<", -32768)):
            sums = builder.select(builder.icmp_signed(sign, sums, sums.type(bound)), sums.type(bound), sums)
        return builder.trunc(sums, returns)

    words.call_llvm = call


def instructions():
    """The instructions of the 8-bit Euclidean screen, each with its widest register. Nothing is run."""
    import numba

    from nearkin.compiled.decorators import kernel
    from nearkin.compiled.tiles import all_negative, spread
    from nearkin.search.screens.euclidean import EuclideanScreen

    @kernel
    def discards(screen, bars):
        return all_negative(screen.sift(None, 0, screen, (0, 1, 2, 3), spread(bars, (0, 1, 2, 3), 0)))

    discards.compile(
        tuple(map(numba.typeof, (EuclideanScreen.allocate(1, 8, True), np.zeros(1, np.float32))))
    )
    return sorted(
        set(re.findall(r"^\s(\w+)\s.*%([xyz]mm)\d+$", discards.inspect_asm(discards.signatures[0]), re.M))
    )
