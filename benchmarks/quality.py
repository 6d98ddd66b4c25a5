"""How closely a search of the past agrees with the same search then, with the real model."""

import argparse
from statistics import mean

from benchmarks.common import HISTORIES, batches_of, chat_batches, print_table, progress, states_of
from benchmarks.queries import general_queries, overwritten_fragments, past_batches
from benchmarks.question_sets import answered, by_group, chinese_questions
from benchmarks.search_stores import add_store_options, build_index, open_stores, top_five
from tests.support.api import put

CHATS = "chats-zh"
_MODES, _SETTINGS, _TABLES = ("hybrid", "words", "vector"), ("default", "history-vectors"), ("overlap", "fragments")


def rankings_in_new_stores(stores, name, states):
    """Return each general query's top five in a store that has only the version at which the query is asked."""
    queries, rankings = general_queries(states), {}
    for batch in past_batches(states):
        api, _ = stores.replay(f"{name}-{batch}", [{"changes": [put(*item) for item in states[batch].items()]}])
        build_index(api)
        rankings |= {query: top_five(api, query.text, states[batch]) for query in queries if query.batch == batch}
    return rankings


def overlap_cells(truth, found, states):
    changed = [q for q in truth if any(states[-1].get(path) != states[q.batch][path] for path in truth[q])]
    shared = {q: len({*found[q]} & {*truth[q]}) / len(truth[q]) if truth[q] else not found[q] for q in truth}
    overlaps = [f"{mean(shared[q] for q in group):.3f} ({len(group)})" for group in (truth, changed)]
    return [*overlaps, f"{mean(found[q][:1] == truth[q][:1] for q in truth):.1%}"]


def measure_history(stores, name, options):
    """Print the table of overlaps, and that of fragments."""
    batches = batches_of(options.data, name)
    states = states_of(batches)
    truth = rankings_in_new_stores(stores, name, states) if "overlap" in options.tables else {}
    fragments = overwritten_fragments(states) if "fragments" in options.tables else []
    api, versions = stores.replay(name, batches)

    def rankings(queries, mode):
        return {q: top_five(api, q.text, states[q.batch], versions[q.batch], mode=mode) for q in queries}

    overlaps, finds = [], []
    for setting in options.settings:
        build_index(api, history_vectors=setting != "default")
        progress(f"Searching {name}: {setting}")
        if truth:
            overlaps.append([name, setting, *overlap_cells(truth, rankings(truth, "hybrid"), states)])
        for mode in options.modes if fragments else ():
            found = rankings(fragments, mode)
            shares = [f"{mean(q.path in found[q][:depth] for q in fragments):.1%}" for depth in (1, 5)]
            finds.append([name, setting, mode, len(fragments), *shares])
    if overlaps:
        headings = ["History", "Setting", "Top-five overlap (queries)", "Where a file changed since", "Same first hit"]
        print_table(headings, overlaps)
    if finds:
        print_table(["History", "Setting", "Mode", "Fragments", "First", "Top five"], finds)


def measure_chinese(stores, options):
    batches = chat_batches(options.data)
    texts = states_of(batches)[-1]
    api, _ = stores.replay(CHATS, batches)
    build_index(api)
    rows = []
    for group, questions in by_group(chinese_questions(options.data, len(batches) - 1)).items():
        for mode in options.modes:
            found = {q: top_five(api, q.text, texts, mode=mode, prefix=q.prefix) for q in questions}
            shares = [f"{len(answered(questions, found, depth)) / len(questions):.0%}" for depth in (1, 3, 5)]
            rows.append([group.capitalize(), mode, len(questions), *shares])
    print_table(["Searched", "Mode", "Questions", "First", "Top three", "Top five"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_store_options(parser)
    corpora = (*HISTORIES, CHATS)
    parser.add_argument("--corpora", nargs="+", choices=corpora, default=corpora)
    parser.add_argument("--tables", nargs="+", choices=_TABLES, default=_TABLES, help="for the histories")
    parser.add_argument("--settings", nargs="+", choices=_SETTINGS, default=_SETTINGS, help="for the histories")
    parser.add_argument("--modes", nargs="+", choices=_MODES, default=_MODES, help="the overlap is always hybrid's")
    options = parser.parse_args()
    with open_stores(options, with_vectors="overlap" in options.tables or options.modes != ["words"]) as stores:
        for name in options.corpora:
            if name == CHATS:
                measure_chinese(stores, options)
            else:
                measure_history(stores, name, options)
    progress("Done")


if __name__ == "__main__":
    main()
