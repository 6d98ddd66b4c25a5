"""The search for a bad version and its lines, and the statistics of an ablation, on simulated evals."""

import random
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.bisection import simulate
from pastview_client.command.experiments import ablation
from pastview_client.command.experiments.bisection import Bisection
from pastview_client.command.experiments.evals import Eval, EvalFailed
from pastview_client.command.experiments.lines import Diff
from pastview_client.command.experiments.report import describe_causes, describe_erased
from pastview_client.command.experiments.subjects import find_path, leaving_out
from pastview_client.command.experiments.trials import Mixture, Result
from pastview_client.errors import InvalidInput

FILES = st.dictionaries(st.sampled_from("abc"), st.lists(st.sampled_from(["x\n", "y\n", "\n", "座\n"])).map("".join))


@given(FILES, FILES)
def test_all_changes_give_the_new_files_and_each_one_changes_one_line(old, new):
    diff = Diff(old, new)
    assert Mixture(0, old, diff.overlay(diff.changes)).files == new
    for change in diff.changes:
        before, after = old.get(change.path) or "", diff.overlay([change])[change.path] or ""
        assert abs(len(after.splitlines()) - len(before.splitlines())) == bool(before or after)


def test_lines_keep_their_endings_and_a_missing_one_is_no_change():
    diff = Diff({"a": "one\r\ntwo"}, {"a": "one\r\ntwo\r\nthree\u2028still three\r\nfour"})
    assert [change.text for change in diff.changes] == ["three\u2028still three", "four"]
    assert diff.overlay(diff.changes[1:]) == {"a": "one\r\ntwo\nfour"}


def test_a_byte_order_mark_belongs_to_the_file_and_not_to_its_first_line():
    diff = Diff({"a": "\ufeffone\n"}, {"a": "\ufeffnew\nnewer\none\n"})
    assert [change.text for change in diff.changes] == ["new", "newer"]
    assert diff.overlay(diff.changes[1:]) == {"a": "\ufeffnewer\none\n"}
    assert leaving_out(Mixture(1, {"a": "\ufeffone\ntwo"}), "a", "one").files == {"a": "\ufefftwo"}


def test_a_mixture_with_a_file_in_place_of_a_folder_is_skipped():
    evaluation = Eval(["true"], "", None, False, None)
    for paths in (["a.md", "a.md/b.md"], ["a.md/b.md", "a.md"], ["a.md", "a.md/b/c.md"]):
        assert evaluation.run(dict.fromkeys(paths, ""), {}).result.verdict == "skipped"


def test_a_missing_program_is_refused_before_any_run():
    with pytest.raises(EvalFailed, match="separate words"):
        Eval(["./eval.sh --fast"], "", None, False, None).check_command()


def test_erased_texts_are_summed_up_and_cannot_be_ablated():
    erased = {f"{number}.md": None for number in range(1005)}
    assert list(describe_erased(erased))[5:] == ["Other memories with a pruned or forgotten text: 1,000."]
    with pytest.raises(InvalidInput, match="pruned or forgotten"):
        find_path(Mixture(1, {}, erased), "7.md", "")


def test_a_blank_cause_is_named():
    assert list(describe_causes(Diff({"a": "x\n"}, {"a": "x\n\n"}).changes)) == ["  a, added: (a blank line)"]


@pytest.mark.parametrize(("lines", "most_runs"), [(1, 20), (2, 50), (3, 50)])
def test_a_steady_eval_needs_few_runs(lines, most_runs):
    for seed in range(8):
        is_right, runs, answer = simulate(seed, lines)
        assert (is_right, answer.conclusion, runs <= most_runs) == (True, "found", True), seed


def test_a_noisy_eval_misleads_plain_bisection_but_not_the_noisy_search():
    noisy = [simulate(seed, 1, (0.1, 0.1), noisy=True) for seed in range(20)]
    assert sum(is_right and answer.confidence >= 0.95 for is_right, _, answer in noisy) >= 19
    assert median(runs for _, runs, _ in noisy) <= 70
    assert not all(simulate(seed, 1, (0.1, 0.1))[0] for seed in range(20))


@pytest.mark.parametrize("noisy", [False, True])
def test_parallel_jobs_find_the_same_lines(noisy):
    assert all(simulate(seed, 2, noisy=noisy, jobs=4)[0] for seed in range(3))


def search(versions, verdict_of):
    """Bisect these versions of the files. None is a version that can't be rebuilt."""

    def run(trials):
        return [Result(verdict_of("".join(trial.mixture.files.values()))) for trial in trials]

    bisection = Bisection(range(len(versions)), lambda n: versions[n] and Mixture(n, versions[n]), run)
    bisection.search()
    return bisection.answer


def growing(letters):
    return [{"a": "".join(f"{letter}\n" for letter in letters[:end])} for end in range(1, len(letters) + 1)]


def bad_with(*letters):
    return lambda text: "bad" if any(letter in text for letter in letters) else "good"


def texts(answer):
    return [cause.text for cause in answer.causes]


def test_both_ends_are_checked_first():
    assert search(growing("ab"), bad_with("a")).conclusion == "good_is_bad"
    assert search(growing("ab"), bad_with("z")).conclusion == "bad_is_good"
    assert search(growing("ab"), lambda text: "skipped").conclusion == "inconclusive"


def test_a_second_cause_fails_the_confirmation():
    answer = search(growing("abcdef"), bad_with("c", "e"))
    assert (answer.conclusion, texts(answer), answer.breaks_good, answer.repairs_bad) == (
        "unconfirmed",
        ["c"],
        True,
        False,
    )


def test_a_cause_is_removed_from_a_renamed_memory():
    assert search([*growing("abc"), {"moved": "a\nb\nc\n"}], bad_with("b")).conclusion == "found"


def test_versions_that_cannot_be_tested_widen_the_version_but_not_the_lines():
    versions = growing("abcdefgh")
    versions[3:5] = [None, None]
    answer = search(versions, bad_with("d"))
    assert (answer.first_bad_version, answer.untested_versions, texts(answer)) == (5, 2, ["d"])


def test_mixtures_that_cannot_be_tested_leave_no_needless_line():
    def verdict_of(text):
        return "skipped" if "d" in text and "f" not in text and "c" in text else bad_with("d")(text)

    assert texts(search(growing("abcdefgh"), verdict_of)) == ["d"]


def test_a_change_of_no_line_is_not_confirmed():
    answer = search([{"a": "x\n"}, {"a": "x\r\n"}], bad_with("\r"))
    assert (answer.conclusion, answer.first_bad_version, answer.causes) == ("unconfirmed", 1, [])


def effect_of(result_of, pairs=20, scored=False):
    sides = Mixture(1, {"a": "x"}), Mixture(1, {})
    return ablation.ablate(
        *sides, lambda trials: list(map(result_of, trials)), pairs=pairs, confidence=0.95, scored=scored
    )


@pytest.mark.parametrize("scored", [False, True])
def test_the_interval_contains_the_true_difference_as_often_as_it_says(scored):
    chance, means = random.Random(1), {"with": 0.7, "without": 0.5}

    def result_of(trial):
        mean = means[trial.stage]
        return Result("good" if scored or chance.random() < mean else "bad", chance.gauss(mean, 0.3))

    effects = [effect_of(result_of, 8 if scored else 20, scored) for _ in range(600)]
    assert 0.93 <= sum(effect.low <= 0.2 <= effect.high for effect in effects) / 600 <= 0.98


def test_pairing_removes_what_both_sides_share():
    effect = effect_of(lambda trial: Result("good", 100 * trial.repetition - (trial.stage == "with")), scored=True)
    assert (effect.conclusion, effect.low, effect.high) == ("hurts", -1, -1)


def test_a_pair_that_lacks_a_result_is_left_out():
    def result_of(trial):
        return Result("skipped" if trial.repetition < 3 and trial.stage == "with" else "good")

    assert (effect_of(result_of).pairs, effect_of(result_of).conclusion, effect_of(result_of, 7)) == (
        17,
        "unclear",
        None,
    )
