"""How often a search finds the file that answers a question, beside ripgrep and memsearch."""

import argparse
import shutil
from statistics import median

from benchmarks.common import batches_of, chat_batches, command, print_table, progress, states_of
from benchmarks.in_process import processor_seconds
from benchmarks.question_sets import answered, by_group, chinese_questions, engineering_questions
from benchmarks.search_peers import memsearch_rankings, ripgrep_rankings
from benchmarks.search_stores import add_store_options, build_index, open_stores, run_search_jobs_until, top_five
from tests.support.api import ok

CORPORA = ("engineering-notes", "chats-zh")
_PARAMETERS = {"words": {"mode": "words"}, "hybrid": {}, "reranked": {"rerank": True}, "history-vectors": {}}
_SYSTEMS = (*_PARAMETERS, "ripgrep", "memsearch")
_DOWNLOAD_SECONDS = 900


def load_corpus(data, name):
    """Return a corpus's batches and its questions."""
    if name == "engineering-notes":
        return batches_of(data, name), engineering_questions()
    batches = chat_batches(data)
    return batches, chinese_questions(data, len(batches) - 1)


def ask_pastview(api, versions, states, questions, system):
    """Return each question's top five, and the processor time of its search."""
    build_index(api, history_vectors=system == "history-vectors")
    if system == "reranked":
        run_search_jobs_until(lambda: ok(api.get("/search", q="ready", rerank=True))["reranked"], _DOWNLOAD_SECONDS)
    rankings, seconds = {}, {}
    for question in questions:
        started, texts, version = processor_seconds(), states[question.batch], versions[question.batch]
        rankings[question] = top_five(api, question.text, texts, version, prefix=question.prefix, **_PARAMETERS[system])
        seconds[question] = processor_seconds() - started
    return rankings, seconds


def groups_of(corpus, questions):
    groups = by_group(questions)
    # The Chinese groups are the same questions, so their sum would count each twice.
    return groups | {"all": questions} if corpus == "engineering-notes" else groups


def all_odd_and_even(questions):
    return [questions, *([q for q in questions if q.number % 2 == remainder] for remainder in (1, 0))]


def share_cell(questions, rankings):
    """Return how often a right file is first, and how often one is in the top five."""
    return ", ".join(f"{len(answered(questions, rankings, depth)) / len(questions):.1%}" for depth in (1, 5))


def misses_cell(questions, hybrid, reranked):
    """Return the net share of hybrid's top-five misses that the reranker removes, with the counts behind it."""
    before, after = ({*questions} - answered(questions, rankings, 5) for rankings in (hybrid, reranked))
    if not before:
        return f"No misses; {len(after)} new"
    counts = f"{len(before)} misses, {len(before - after)} mended, {len(after - before)} new"
    return f"{1 - len(after) / len(before):.1%} ({counts})"


def print_results(corpus, questions, rankings, seconds):
    shares, gains = [], []
    for group, members in groups_of(corpus, questions).items():
        label, parts = f"{group} ({len(members)})", all_odd_and_even(members)
        shares += [[label, system, *(share_cell(part, rankings[system]) for part in parts)] for system in rankings]
        if {"hybrid", "reranked"} <= rankings.keys():
            misses = [misses_cell(part, rankings["hybrid"], rankings["reranked"]) for part in parts]
            added = [1000 * (seconds["reranked"][q] - seconds["hybrid"][q]) for q in members]
            gains.append([label, *misses, f"{median(added):.0f} ms", f"{max(added):.0f} ms"])
    print_table([corpus, "Search", "First, top five", "Odd questions", "Even questions"], shares)
    if gains:
        headings = ["Misses that the reranker removes", "Odd questions", "Even questions", "Added CPU: median", "Worst"]
        print_table([corpus, *headings], gains)


def measure(stores, corpus, options):
    batches, questions = load_corpus(options.data, corpus)
    states, rankings, seconds = states_of(batches), {}, {}
    for system in options.systems:
        progress(f"Asking {corpus}: {system}")
        if system == "ripgrep":
            rankings[system] = ripgrep_rankings(states, questions)
        elif system == "memsearch":
            rankings[system] = memsearch_rankings(states, questions, options.memsearch, stores.endpoint.url)
        else:
            api, versions = stores.replay(corpus, batches)
            if system != "words":
                # The query's vector is cached first, so that no search is charged for it.
                stores.endpoint.encode([question.text for question in questions])
            rankings[system], seconds[system] = ask_pastview(api, versions, states, questions, system)
    print_results(corpus, questions, rankings, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_store_options(parser)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--systems", nargs="+", choices=_SYSTEMS, default=_SYSTEMS)
    parser.add_argument("--memsearch", type=command, metavar="PYTHON", help="a Python that has memsearch installed")
    options = parser.parse_args()
    if "memsearch" in options.systems and not options.memsearch:
        parser.error("give --memsearch, or leave memsearch out of --systems")
    if "ripgrep" in options.systems and not shutil.which("rg"):
        parser.error("install ripgrep, or leave it out of --systems")
    variables = {"PASTVIEW_RERANKER": "local"} if "reranked" in options.systems else {}
    with open_stores(options, with_vectors=not {*options.systems} <= {"words", "ripgrep"}, **variables) as stores:
        for corpus in options.corpora:
            measure(stores, corpus, options)
    progress("Done")


if __name__ == "__main__":
    main()
