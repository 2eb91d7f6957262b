"""A sentence embedding model in ONNX form. Only its files are fetched: texts stay here."""

import os
from pathlib import Path

import numpy as np

from matchweight.errors import MatchweightError
from matchweight.extras import import_for_embeddings
from matchweight.neighbours.vectors import Matrix
from matchweight.progress import track
from matchweight.threads import available_threads

TOKENIZER, NETWORKS = "tokenizer.json", ("onnx/model.onnx", "model.onnx")
MOST_TOKENS, TEXTS_AT_ONCE = 256, 32


class SentenceModel:
    """From a folder, or else from the Hugging Face hub by name."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        runtime, tokenizers = map(import_for_embeddings, ("onnxruntime", "tokenizers"))
        runtime.disable_telemetry_events()  # in case it was loaded before we were
        folder = _folder(name)
        network = next((folder / each for each in NETWORKS if (folder / each).is_file()), None)
        if network is None or not (folder / TOKENIZER).is_file():
            raise MatchweightError(f"{name} must hold {TOKENIZER} and {' or '.join(NETWORKS)}.")
        # Threads that spin while they wait starve each other on a busy machine.
        options = runtime.SessionOptions()
        options.intra_op_num_threads = available_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._session = runtime.InferenceSession(network, options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a narrower class
            raise MatchweightError(f"The model {name} could not be loaded: {error}") from error
        self._fitting = {
            "padding": tokenizers.Padding(),
            "truncation": tokenizers.Truncation(max_length=MOST_TOKENS),
        }

    def __call__(self, texts: list[str]) -> Matrix:
        # Texts of one length go together, so that little of the work is on padding.
        order, parts = np.argsort(list(map(len, texts)), kind="stable"), []
        with track("Embedding", len(texts)) as advance:
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                parts.append(self._embed([texts[at] for at in order[start:][:TEXTS_AT_ONCE]]))
                advance(len(parts[-1]))
        return np.concatenate(parts)[np.argsort(order)]

    def _embed(self, texts: list[str]) -> Matrix:
        """The model's own vector for each text if it gives one, or else its tokens' mean."""
        tokens = self._tokenizer.encode_batch(texts, **self._fitting)
        ids = np.array([each.ids for each in tokens], np.int64)
        mask = np.array([each.attention_mask for each in tokens], np.int64)
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        wanted = {each.name for each in self._session.get_inputs()}
        outputs = self._session.run(None, {k: v for k, v in known.items() if k in wanted})
        names = [each.name for each in self._session.get_outputs()]
        found = outputs[names.index("sentence_embedding") if "sentence_embedding" in names else 0]
        if found.ndim == 3:
            found = np.einsum("ijk,ij->ik", found, mask / mask.sum(axis=1, keepdims=True))
        return np.asarray(found, np.float32)


def _folder(name: str | os.PathLike[str]) -> Path:
    if Path(name).is_dir():
        return Path(name)
    if not isinstance(name, str):
        raise MatchweightError(f"There is no model folder {name}.")
    hub = import_for_embeddings("huggingface_hub")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=[TOKENIZER, *NETWORKS]))
    except Exception as error:  # its HTTP library's errors come through too
        raise MatchweightError(
            f"{name!r} is no folder, and could not be fetched from the model hub: {error}"
        ) from error
