"""Ranks files for questions with ripgrep and with memsearch. Both get the files of the version that is asked about."""

import json
import math
import re
import subprocess
import tempfile
from collections import Counter
from functools import cache, partial
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from statistics import fmean

import Stemmer

from tests.support.files import write_file

_HAN = "\u4e00-\u9fff"
_STEMMER = Stemmer.Stemmer("english")
# BM25's usual constants.
_K1, _B = 1.2, 0.75


def check_out_each_version(folder, states, questions):
    """Write each version that is asked about into the folder. Yield its texts, its changed paths and its questions."""
    written, batch_of = {}, attrgetter("batch")
    for batch, asked in groupby(sorted(questions, key=batch_of), batch_of):
        texts = states[batch]
        changed = sorted(path for path in {*written, *texts} if written.get(path) != texts.get(path))
        for path in changed:
            if path in texts:
                write_file(folder, path, texts[path])
            else:
                (folder / path).unlink()
        written = texts
        yield texts, changed, list(asked)


def patterns_of(question):
    """Return a regular expression for the stem of each word, and for each pair of adjacent Chinese characters."""
    words = re.findall(f"[^\\W_{_HAN}]{{2,}}", question.lower())
    stems = [rf"\b{_literal_stem(word)}" for word in words]
    pairs = ["".join(pair) for run in re.findall(f"[{_HAN}]+", question) for pair in pairwise(run)]
    return sorted({*stems, *pairs})


def _literal_stem(word):
    """Return the part of the word's stem that the word starts with: "temporar" of the stem "temporari"."""
    stem = _STEMMER.stemWord(word)
    while not word.startswith(stem):
        stem = stem[:-1]
    return stem


def rank_by_bm25(matches, texts):
    """Rank the files in `texts`. `matches` has, for each pattern, the number of matching lines by path."""
    scores, mean_length = Counter(), fmean(map(len, texts.values()))
    for counts in matches:
        paths = counts.keys() & texts.keys()
        rarity = math.log((len(texts) + 1) / (len(paths) + 0.5))
        for path in paths:
            saturation = _K1 * (1 - _B + _B * len(texts[path]) / mean_length)
            scores[path] += rarity * counts[path] / (counts[path] + saturation)
    return sorted(scores, key=lambda path: (-scores[path], path))


def _count_matches(folder, paths, pattern):
    """Return the number of matching lines by path. A path that matches counts as one more line."""
    options = ["--no-config", "--no-ignore", "--text", "--threads=1", "--ignore-case", "--count"]
    result = subprocess.run(["rg", *options, pattern, "."], cwd=folder, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    counts = Counter(filter(re.compile(pattern, re.IGNORECASE).search, paths))
    for line in result.stdout.splitlines():
        path, _, count = line.removeprefix("./").rpartition(":")
        counts[path] += int(count)
    return counts


def ripgrep_rankings(states, questions):
    rankings = {}
    with tempfile.TemporaryDirectory(prefix="pastview-bench-") as folder:
        for texts, _, asked in check_out_each_version(Path(folder), states, questions):
            count_matches = cache(partial(_count_matches, folder, texts))
            for question in asked:
                searched = {path: text for path, text in texts.items() if path.startswith(question.prefix or "")}
                rankings[question] = rank_by_bm25(map(count_matches, patterns_of(question.text)), searched)
    return rankings


def memsearch_rankings(states, questions, python, embeddings_url):
    rankings = {}
    with tempfile.TemporaryDirectory(prefix="pastview-bench-") as name:
        home = Path(name).resolve()
        # -I keeps this folder's modules from hiding memsearch's, and the empty environment has no key and no proxy.
        script = Path(__file__).with_name("memsearch_peer.py")
        command = [python, "-I", script, home / "files", home / "index.db", embeddings_url]
        variables = {"HOME": name, "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, env=variables, cwd=home, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
            for _, changed, asked in check_out_each_version(home / "files", states, questions):
                request = {"changed": changed, "questions": [(question.text, question.prefix) for question in asked]}
                peer.stdin.write(json.dumps(request).encode() + b"\n")
                peer.stdin.flush()
                reply = peer.stdout.readline()
                assert reply, "memsearch ended without an answer"
                rankings |= zip(asked, json.loads(reply), strict=True)
    return rankings
