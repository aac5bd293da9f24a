"""Collects kernels that others wrote, for the GPU test of the code readers.

Usage: python3 corpus.py OUT_DIR

Fills the folders triton, cupy and libraries with PTX and cubins for compute capability 9.0.
A Triton file's name starts with the threads that Triton says a block must have.
"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# The JIT compiler would take too long over larger PTX.
LARGEST_PTX = 1_000_000


def from_triton(out: Path) -> None:
    import triton
    from matmul import DEPTH, TILE, matmul
    from triton.compiler import ASTSource

    for warps, blocks, element, index in [
        (4, 1, "fp16", "i32"),
        (8, 1, "bf16", "i64"),
        (16, 1, "fp16", "i16"),
        (4, 2, "fp16", "i64"),
    ]:
        signature = {"a": f"*{element}", "b": f"*{element}", "c": "*fp32", "n": index, "k": "i32"}
        source = ASTSource(
            matmul,
            signature | {"TILE": "constexpr", "DEPTH": "constexpr"},
            constexprs={"TILE": TILE, "DEPTH": DEPTH},
        )
        kernel = triton.compile(source, options={"num_warps": warps, "num_ctas": blocks})
        name = f"{32 * kernel.metadata.num_warps}-{blocks}"
        (out / f"{name}.cubin").write_bytes(kernel.asm["cubin"])
        (out / f"{name}.ptx").write_text(kernel.asm["ptx"])


def from_cupy(out: Path) -> None:
    cache = out.parent / "cupy-cache"
    os.environ["CUPY_CACHE_DIR"] = str(cache)
    import cupy

    for dtype in ("int8", "float32", "complex128"):
        values = cupy.arange(12, dtype=dtype).reshape(3, 4)
        (values.T * 2 + 1).sum(axis=0)
        cupy.where(values == 3, values, 0).cumsum()
    for path in cache.glob("*.cubin"):
        # A checksum comes first. The rest is the cubin exactly as CuPy keeps it.
        data = path.read_bytes()
        (out / path.name).write_bytes(data[data.index(b"\x7fELF") :])


def from_libraries(out: Path) -> None:
    import nvidia

    def extract(library: str, option: str) -> None:
        path = next(path for folder in nvidia.__path__ for path in Path(folder).rglob(library))
        subprocess.run(["cuobjdump", option, "sm_90", path], cwd=out, check=True)

    for library in ("libcurand.so.*", "libcusparse.so.*", "libcublas.so.*"):
        extract(library, "-xelf")
    extract("libcurand.so.*", "-xptx")
    for path in out.glob("*.ptx"):
        if path.stat().st_size > LARGEST_PTX:
            path.unlink()


if __name__ == "__main__":
    sources = {"triton": from_triton, "cupy": from_cupy, "libraries": from_libraries}
    with ProcessPoolExecutor(len(sources)) as pool:
        jobs = []
        for name, collect in sources.items():
            folder = Path(sys.argv[1], name).resolve()
            folder.mkdir()
            jobs.append(pool.submit(collect, folder))
        for job in jobs:
            job.result()
