"""Made-up memory files, with the words of the real histories at their real frequencies."""

import random
import re
from collections import Counter
from itertools import accumulate

from benchmarks.common import HISTORIES, batches_of, states_of

FILE_BYTES, FILES_A_FOLDER = 1700, 100
_LINES_A_SECTION = 5


def paths_of(files):
    return [f"topic-{number // FILES_A_FOLDER:04}/note-{number:06}.md" for number in range(files)]


class Corpus:
    def __init__(self, data, seed=1, file_bytes=FILE_BYTES):
        texts = (text for name in HISTORIES for text in states_of(batches_of(data, name))[-1].values())
        counts = Counter(word for text in texts for word in re.findall(r"[^\W\d_]{2,20}", text))
        self._words, self._weights = list(counts), list(accumulate(counts.values()))
        self.chance, self._file_bytes = random.Random(seed), file_bytes

    def phrase(self, words):
        return " ".join(self.chance.choices(self._words, cum_weights=self._weights, k=words))

    def text(self):
        lines, size = [], 0
        while size < self._file_bytes - 30 or len(lines) < 2:
            starts_section = len(lines) % (_LINES_A_SECTION + 1) == 0
            lines.append(f"\n## {self.phrase(3)}\n\n" if starts_section else f"- {self.phrase(11)}.\n")
            size += len(lines[-1].encode())
        return "".join(lines).lstrip()

    def edited(self, text):
        """With one line rewritten."""
        lines = text.splitlines(keepends=True)
        lines[self.chance.choice([i for i, line in enumerate(lines) if line.startswith("- ")])] = (
            f"- {self.phrase(11)}.\n"
        )
        return "".join(lines)

    def fill(self, root, files):
        """Write this many files, and return their paths."""
        paths = paths_of(files)
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(self.text())
        return paths
