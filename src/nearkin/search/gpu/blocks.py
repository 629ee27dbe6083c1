"""Every distance between some queries and some rows, worked out on the card in the processor's own order."""

from typing import Any

import numpy as np
import torch

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import ASK_AGAIN
from nearkin.search.gpu.card import card, download, upload, using_card
from nearkin.search.gpu.confirming import measure_pairs
from nearkin.search.gpu.kernels import TILE, Sides, in_tiles, visit_tiles
from nearkin.search.gpu.programs import distance_program


class CardBlocks:
    def __init__(self, formula: Any, width: int) -> None:
        self.formula = formula
        with using_card():
            self.program = distance_program(formula, width)
        if not self.program.is_exact:
            raise ValueError(
                "A GPU cannot give this measure's matrix, since it would round powers and logarithms "
                'differently. Use device="cpu", or an Index, which can search by it on a GPU.'
            )

    def measure(self, queries: Array, rows: Array, ids: Array, out: Array, left: int) -> None:
        """As ``blocks.measure_block``, for plain rows whose ids are consecutive."""
        with using_card():
            points = in_tiles(upload(rows[ids[0] : ids[-1] + 1]))
            alive = torch.ones(len(points) * TILE, dtype=torch.bool, device=card())
            visits = torch.arange(len(queries) * len(points), device=card())
            sides = Sides(upload(queries), points, alive)
            results = visit_tiles(self.program, sides, visits // len(points), visits % len(points))
            results = results.view(len(queries), -1)[:, : len(ids)]
            numbers, places = download((results == ASK_AGAIN).nonzero().T.int())
            distances = download(results)
        distances[numbers, places] = measure_pairs(self.formula, rows, queries, numbers, ids[places], Job(1))
        np.copyto(out[:, left : left + len(ids)], distances)
