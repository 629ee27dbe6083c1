"""Real sentence embeddings: English sentences from installed docstrings, through all-MiniLM-L6-v2.

Making them takes about ten minutes on two cores, so they are kept in .cache/.
`python -m benchmarks.embeddings` makes them ahead of a run.
"""

import ast
import os
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.results import Skipped

MODEL = "Xenova/all-MiniLM-L6-v2"
COUNT = 104_096
CACHE = Path(__file__).parents[1] / ".cache" / f"minilm-{COUNT}.npy"
BATCH = 64
SENTENCE = re.compile(r"[A-Za-z]\S*(?: \S+){3,29}")


def docstrings_and_comments(path: Path) -> Iterator[str]:
    try:
        source = path.read_text(encoding="utf-8")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Python's own tests hold files that are broken on purpose.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(text := getattr(node.value, "value", None), str):
            yield text
    for block in re.findall(r"(?m)(?:^ *# .*\n)+", source):
        yield re.sub(r"(?m)^ *# ", "", block)


def is_prose(sentence: str) -> bool:
    """Whether this is 4 to 30 words of which nearly all is letters, which rules out code and tables."""
    letters = sum(character.isalpha() or character == " " for character in sentence)
    return bool(SENTENCE.fullmatch(sentence)) and letters >= 0.92 * len(sentence)


def sentences() -> list[str]:
    file = CACHE.with_name(f"sentences-{COUNT}.txt")
    if not file.exists():
        found = gather_sentences()
        file.parent.mkdir(exist_ok=True)
        file.write_text("\n".join(found), encoding="utf-8")
    return file.read_text(encoding="utf-8").splitlines()


def gather_sentences() -> list[str]:
    """Distinct sentences of the standard library and the installed packages, shuffled."""
    found = set()
    for folder in {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}:
        for path in Path(folder).rglob("*.py"):
            for text in docstrings_and_comments(path):
                for piece in re.split(r"(?<=[.?!])\s+|\n\s*\n|\n\s*-{3,}\n", text):
                    # The model ignores case, so sentences that differ only in case are one.
                    found.add(" ".join(piece.lower().split()).rstrip(".:"))
    prose = sorted(filter(is_prose, found))
    if len(prose) < COUNT:
        raise Skipped(f"only {len(prose):,} of {COUNT:,} sentences were found in the installed packages")
    return [prose[i] for i in np.random.default_rng(0).permutation(len(prose))[:COUNT]]


def embed(texts: list[str], tokenizer_file: str, model_file: str) -> np.ndarray:
    """The mean of each text's token vectors, at unit length."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    tokens = [encode(text).ids for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count() or 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnxruntime.InferenceSession(model_file, options)

    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # A batch of one length needs no padding.
        alike = np.flatnonzero(lengths == length)
        for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
            ids = np.array([tokens[i] for i in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def embeddings() -> np.ndarray:
    """COUNT float32 rows of 384 columns, in random order."""
    if not CACHE.exists():
        try:
            from huggingface_hub import hf_hub_download

            files = [hf_hub_download(MODEL, name) for name in ("tokenizer.json", "onnx/model.onnx")]
        except (ImportError, OSError) as error:
            raise Skipped(f"{MODEL} could not be fetched ({type(error).__name__})") from error
        texts = sentences()
        print(f"Embedding {COUNT:,} sentences, once. This takes about ten minutes on two cores.", flush=True)
        vectors = embed(texts, *files)
        np.save(CACHE, vectors)
    return np.load(CACHE)


if __name__ == "__main__":
    print(embeddings().shape)
