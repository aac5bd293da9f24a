"""Compiles a Triton matrix product for the GPU tests.

Usage: python3 matmul.py OUT_DIR

Writes matmul_1.cubin and matmul_2.cubin (clusters of 1 and 2 blocks). Beside each, a .txt file
holds what a launcher learns only at run time, one "key value" pair a line.
"""

import re
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.compiler import ASTSource

TILE = 128
DEPTH = 64


@triton.jit
def matmul(a, b, c, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), dtype=tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        right = tl.load(b + inner[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


def write(out: Path, cluster: int) -> None:
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "n": "i32", "k": "i32"}
    source = ASTSource(
        matmul,
        signature | {"TILE": "constexpr", "DEPTH": "constexpr"},
        constexprs={"TILE": TILE, "DEPTH": DEPTH},
        attrs={(index,): [["tt.divisibility", 16]] for index in range(len(signature))},
    )
    kernel = triton.compile(source, options={"num_warps": 4, "num_stages": 4, "num_ctas": cluster})
    # Triton appends scratch pointers of its own, so count the parameters in the PTX.
    entry = re.search(r"\.entry[^(]*\(([^)]*)\)", kernel.asm["ptx"])
    assert entry is not None
    scratch = entry.group(1).count(".param") - len(signature)
    facts = {
        "name": kernel.metadata.name,
        "threads": 32 * kernel.metadata.num_warps,
        "shared": kernel.metadata.shared,
        "cluster": cluster,
        "tile": TILE,
        "parameters": " ".join([*signature, *["scratch"] * scratch]),
    }
    (out / f"matmul_{cluster}.cubin").write_bytes(kernel.asm["cubin"])
    (out / f"matmul_{cluster}.txt").write_text("".join(f"{k} {v}\n" for k, v in facts.items()))


if __name__ == "__main__":
    for blocks in (1, 2):
        write(Path(sys.argv[1]), blocks)
