"""The multilingual MiniLM cross-encoder, which reads a query and a text as one sequence of tokens."""

from collections.abc import Sequence
from pathlib import Path

from memory.search.embedding.transformer import Transformer, load_tokenizer
from memory.search.reranking.word_priorities import Word

# This bounds the time that reranking takes. A limit in seconds would make a ranking depend on the machine's load.
TOKENS_A_SEARCH = 387
_QUERY_SHARE, _MOST_TOKENS_A_PAIR = 0.3, 128
# The ids of these tokens in the model's vocabulary.
_OPENER, _SEPARATOR, _LONE_SPACE = 0, 2, 6
_SPECIAL_TOKENS = 4


class CrossEncoder:
    def __init__(self, folder: Path, tokenizer: Path) -> None:
        self._transformer = Transformer(folder, classifier=True)
        self._tokenizer = load_tokenizer(tokenizer)

    def score(self, query: Sequence[Word], texts: Sequence[Sequence[Word]]) -> list[float]:
        """Return a logit for each text. Words are left out so that all pairs together fit `TOKENS_A_SEARCH`."""
        pair = min(TOKENS_A_SEARCH // len(texts), _MOST_TOKENS_A_PAIR)
        asked = self._fitting(query, round(pair * _QUERY_SHARE))
        room = pair - len(asked) - _SPECIAL_TOKENS
        pairs = [(_OPENER, *asked, _SEPARATOR, _SEPARATOR, *self._fitting(text, room), _SEPARATOR) for text in texts]
        logits: dict[tuple[int, ...], float] = {}
        # Most pairs fill their room, and so can run as one batch, which is a tenth faster for texts this short.
        for length in set(map(len, pairs)):
            batch = [tokens for tokens in pairs if len(tokens) == length]
            logits |= zip(batch, self._transformer.run(batch).ravel().tolist(), strict=True)
        return [logits[tokens] for tokens in pairs]

    def _fitting(self, words: Sequence[Word], room: int) -> list[int]:
        """Return at most `room` tokens: those of the words with the highest priorities, in the order of the text."""
        kept: dict[int, list[int]] = {}
        for index in sorted(range(len(words)), key=lambda index: -words[index].priority):
            if not room:
                break
            kept[index] = self._tokens(words[index].text)[:room]
            room -= len(kept[index])
        return [token for index in sorted(kept) for token in kept[index]]

    def _tokens(self, word: str) -> list[int]:
        encoding = self._tokenizer.encode(word, add_special_tokens=False, encode_special_tokens=True)
        return [token for token in map(int, encoding.ids) if token != _LONE_SPACE]
