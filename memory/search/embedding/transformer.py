"""Runs a BERT-style transformer on onnxruntime, with a quantised graph that is built from its safetensors weights."""

import json
import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper
from safetensors import safe_open
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from memory.search.embedding.encoders import Floats

_WORD_TABLE = "embeddings.word_embeddings.weight"
# Weights are rounded to seven bits, because with eight the sums of products can overflow on processors with AVX2.
_LARGEST_WEIGHT = 63
_MICROSOFT = "com.microsoft"
_MOST_TOKENS = 512
_loading_tokenizer = threading.Lock()


def load_tokenizer(file: Path) -> CompiledTokenizer:
    """Return the process's one tokenizer for this file. It cuts a text after 512 tokens."""
    with _loading_tokenizer:
        return _compiled_tokenizer(file)


@cache
def _compiled_tokenizer(file: Path) -> CompiledTokenizer:
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
    return tokenizer.compile()


class Transformer:
    """A model that runs on the calling thread."""

    def __init__(self, folder: Path, *, classifier: bool = False) -> None:
        config = json.loads((folder / "config.json").read_text())
        weights = folder / "model.safetensors"
        is_roberta = config["model_type"] == "xlm-roberta"
        prefix = "roberta." if is_roberta else ""
        # An open file can still be read after someone has cleared the model cache.
        self._file, self._words_at = weights.open("rb"), _offset_of(weights, prefix + _WORD_TABLE)
        graph = _Graph(weights, prefix, config, classifier=classifier)
        first_position = config["pad_token_id"] + 1 if is_roberta else 0
        self._positions = graph.tensor("embeddings.position_embeddings.weight")[first_position:]
        self._positions += graph.tensor("embeddings.token_type_embeddings.weight")[0]
        self._session = graph.compile()

    def run(self, batch: Sequence[Sequence[int]]) -> Floats:
        """Return, for each list of tokens, the last layer's state of each token, or a classifier's scores.

        The lists must be equally long. They are quantised together, so a result varies a little with the other lists.
        """
        words = np.stack([self._word_vectors(tokens) for tokens in batch])
        [result] = self._session.run(None, {"words": words, "positions": self._positions[None, : words.shape[1]]})
        return cast(Floats, result)

    def _word_vectors(self, tokens: Sequence[int]) -> Floats:
        # The word table is four fifths of the model. If the file were mapped, all of it would end up in memory.
        size = self._positions[0].nbytes
        rows = b"".join(os.pread(self._file.fileno(), size, self._words_at + token * size) for token in tokens)
        return np.frombuffer(rows, "<f4").reshape(len(tokens), -1)


def _offset_of(file: Path, tensor: str) -> int:
    """Return the byte at which a tensor starts. A safetensors file has the size of its JSON header, then the header."""
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        return stream.tell() + int(header[tensor]["data_offsets"][0])


class _Graph:
    """An ONNX graph under construction. The methods that add nodes take and return the names of values."""

    def __init__(self, file: Path, prefix: str, config: dict[str, Any], *, classifier: bool) -> None:
        self._file, self._prefix, self._config, self._classifier = file, prefix, config, classifier
        self._nodes: list[NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def tensor(self, name: str) -> Floats:
        with safe_open(self._file, "np") as file:
            tensor: Floats = file.get_tensor(name if name.startswith("classifier.") else self._prefix + name)
        return tensor

    def compile(self) -> onnxruntime.InferenceSession:
        """Add the model's nodes, and return a session whose inputs are the tokens' word and position vectors."""
        layers, classifier = self._config["num_hidden_layers"], self._classifier
        state = self._add_and_normalize("words", "positions", "embeddings")
        for number in range(layers):
            # A classifier reads only the first token of the last layer.
            state = self._layer(state, f"encoder.layer.{number}", first_only=classifier and number == layers - 1)
        if classifier:
            state = self._dense(self._node("Tanh", self._dense(state, "classifier.dense")), "classifier.out_proj")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # The optimiser would put in slower operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # A session keeps its serialised graph, so weights that were part of the graph would be in memory twice.
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in self._constants.values()]
        options.add_external_initializers(list(self._constants), values)
        return onnxruntime.InferenceSession(self._serialized(state), options, ["CPUExecutionProvider"])

    def _serialized(self, output: str) -> bytes:
        words, positions, result = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None, None])
            for name in ("words", "positions", output)
        )
        graph = helper.make_graph(self._nodes, "transformer", [words, positions], [result])
        for name, array in self._constants.items():
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = graph.initializer.add(name=name, dims=array.shape, data_type=kind)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=name)
        # The versions are fixed, since the newest that onnx writes can be too new for onnxruntime.
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _layer(self, state: str, name: str, *, first_only: bool) -> str:
        key, value = (self._dense(state, f"{name}.attention.self.{part}") for part in ("key", "value"))
        if first_only:
            state = self._node("Gather", state, self._constant(np.array([0], np.int64)), axis=1)
        query, heads = self._dense(state, f"{name}.attention.self.query"), self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", query, key, value, domain=_MICROSOFT, num_heads=heads)
        attended = self._dense(attended, f"{name}.attention.output.dense")
        state = self._add_and_normalize(attended, state, f"{name}.attention.output")
        # A classifier skips the scaling: its scores are only compared with each other, and speed matters more.
        feed_forward = self._feed_forward if self._classifier else self._scaled_feed_forward
        result = feed_forward(state, f"{name}.intermediate.dense", f"{name}.output.dense")
        return self._add_and_normalize(result, state, f"{name}.output")

    def _feed_forward(self, state: str, up: str, down: str) -> str:
        return self._dense(self._node("FastGelu", self._dense(state, up), domain=_MICROSOFT), down)

    def _scaled_feed_forward(self, state: str, up: str, down: str) -> str:
        """Do as `_feed_forward` does, with each token's input to a linear layer divided by its largest value.

        All tokens are quantised with one range, and here the first and the last have values ten times as large as
        the others. The scaling takes 6% more time, and removes four fifths of a vector's error.
        """
        hidden = self._scaled_product(state, self._node("Abs", state), up)
        hidden = self._node("FastGelu", hidden, self._bias(up), domain=_MICROSOFT)
        # GELU's negative values are all small, so this needs no Abs.
        return self._node("Add", self._scaled_product(hidden, hidden, down), self._bias(down))

    def _scaled_product(self, state: str, magnitudes: str, name: str) -> str:
        largest = self._node("ReduceMax", magnitudes, axes=[-1])
        scales = self._node("Max", largest, self._constant(np.ones(1, np.float32)))
        return self._node("Mul", self._product(self._node("Div", state, scales), name), scales)

    def _dense(self, state: str, name: str) -> str:
        return self._product(state, name, self._bias(name))

    def _product(self, state: str, name: str, *bias: str) -> str:
        """Multiply by a layer's weights, which are rounded to integers with one scale for each output."""
        weights = self.tensor(f"{name}.weight").T
        scales = np.abs(weights).max(axis=0) / _LARGEST_WEIGHT
        rounded, zero_points = np.rint(weights / scales).astype(np.int8), np.zeros(len(scales), np.int8)
        constants = map(self._constant, (rounded, scales, zero_points))
        return self._node("DynamicQuantizeMatMul", state, *constants, *bias, domain=_MICROSOFT)

    def _bias(self, name: str) -> str:
        return self._constant(self.tensor(f"{name}.bias"))

    def _add_and_normalize(self, state: str, skipped: str, name: str) -> str:
        scale, bias = (self._constant(self.tensor(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        # These two operators take a third of the time of SkipLayerNormalization, which does the same.
        total = self._node("Add", state, skipped)
        return self._node("LayerNormalization", total, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.ascontiguousarray(array)
        return name
