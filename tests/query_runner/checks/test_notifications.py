"""When a scheduled run calls the webhook: examples, and rules that hold for random histories."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

import pytest

from headrace_query_runner.schedules.notifications import (
    MAX_HIDDEN_RUNS,
    Notification,
    NotificationState,
    Outcome,
    after_run,
)

START = datetime(2026, 3, 1, tzinfo=UTC)


@dataclass
class Run:
    verdict: str
    shown: set[tuple[str, int]]
    """Each difference, with the number of the run that first showed it."""
    call: Notification | None


def simulate(words, after_runs):
    """A word for each run. A letter is a difference, `.` none, and `?` marks an incomplete run."""
    state, first_shown, runs = NotificationState(), {}, []
    for number, word in enumerate(words):
        letters, is_complete = word.strip(".?"), "?" not in word
        shown = {letter: first_shown.get(letter, number) for letter in letters}
        first_shown = shown if is_complete else first_shown | shown
        verdict = "mismatch" if letters else "match" if is_complete else "inconclusive"
        differences = Counter(START + timedelta(hours=first) for first in shown.values())
        state, call = after_run(state, Outcome(verdict, differences, is_complete), after_runs)
        state = NotificationState.model_validate_json(state.model_dump_json())  # as it is stored
        runs.append(Run(verdict, set(shown.items()), call))
    return runs


def random_words(seed, *, outages=True):
    """Each state tends to last, so that some streaks are long enough to be reported."""
    rng, words, letters, is_down = random.Random(seed), [], set(), False
    for _ in range(80):
        if rng.random() < 0.3:
            letters = letters ^ {rng.choice("abcd")} if rng.random() < 0.7 else set()
        is_down ^= outages and rng.random() < 0.25
        visible = sorted(letters - set(rng.choice(["ab", "abcd"]) if is_down else ""))
        words.append("".join(visible) + ("?" if is_down else "."))
    return words


@pytest.mark.parametrize(
    ("after_runs", "words", "calls"),
    [
        (
            1,
            ". . a a abc abc b . ?",
            "0:match+0 2:mismatch+1 4:mismatch+2 7:match+0 8:inconclusive+0",
        ),
        (1, "a ? a", "0:mismatch+1 1:inconclusive+0 2:mismatch+0"),
        (1, "ab a? ab a ab", "0:mismatch+2 4:mismatch+1"),
        (2, ". . a . ? . a ? . .", "1:match+0"),
        (2, "a a . a a", "1:mismatch+1 4:mismatch+1"),
        (3, ". . . a ? a ? a ?", "2:match+0 7:mismatch+1"),
        (2, "? ? a ? a", "1:inconclusive+0 4:mismatch+1"),
        (2, "a a ab a ab ab ab", "1:mismatch+1 5:mismatch+1"),
        (2, "a a ab a? ab", "1:mismatch+1 4:mismatch+1"),
        # A total that keeps falling is a new difference at each run.
        (2, "a a ab ac", "1:mismatch+1 3:mismatch+1"),
        # The call for `c` is made while an outage hides `b`, which so gets its own.
        (2, "a a ab ac? abc abc", "1:mismatch+1 3:mismatch+1 5:mismatch+1"),
    ],
)
def test_which_runs_call(after_runs, words, calls):
    made = [
        f"{number}:{run.verdict}+{run.call.new_differences}"
        for number, run in enumerate(simulate(words.split(), after_runs))
        if run.call
    ]
    assert made == calls.split()


@pytest.mark.parametrize("after_runs", [1, 2, 3, 5])
def test_each_call_has_news_and_follows_from_the_one_before(after_runs):
    for seed in range(40):
        runs, told = simulate(random_words(seed), after_runs), None
        for number, run in enumerate(runs):
            if not run.call:
                continue
            assert run.call.previous_verdict == told, seed
            assert run.verdict != told or run.call.new_differences, seed
            verdicts = [each.verdict for each in runs[: number + 1]]
            if run.verdict != "inconclusive":
                verdicts = [each for each in verdicts if each != "inconclusive"]
            assert verdicts[-after_runs:] == [run.verdict] * after_runs, seed
            told = run.verdict


@pytest.mark.parametrize("after_runs", [1, 2, 3, 5])
def test_a_verdict_that_lasts_is_reported(after_runs):
    for seed in range(40):
        told = None
        for verdict, streak in groupby(
            simulate(random_words(seed), after_runs), lambda r: r.verdict
        ):
            for length, run in enumerate(streak, start=1):
                told = verdict if run.call else told
                assert length < after_runs or told == verdict, seed


@pytest.mark.parametrize("after_runs", [1, 2, 3, 5])
def test_a_difference_that_lasts_is_reported_exactly_once(after_runs):
    for seed in range(40):
        runs, told = simulate(random_words(seed, outages=False), after_runs), set()
        for number, run in enumerate(runs):
            if run.call:
                assert run.call.new_differences == len(run.shown - told), seed
                told |= run.shown
            lasting = {each for each in run.shown if number - each[1] + 1 >= after_runs}
            assert lasting <= told, seed


def test_by_default_each_change_calls_at_once():
    for seed in range(40):
        runs = simulate(random_words(seed), 1)
        seen = set(runs[0].shown)
        for before, run in pairwise(runs):
            assert bool(run.call) == bool(run.verdict != before.verdict or run.shown - seen), seed
            seen |= run.shown


def test_the_state_stays_small_while_every_run_is_incomplete():
    state = NotificationState()
    for number in range(MAX_HIDDEN_RUNS + 20):
        outcome = Outcome("mismatch", {START + timedelta(hours=number): 1}, is_complete=False)
        state, _ = after_run(state, outcome, 1)
    assert len(state.reported_differences) == MAX_HIDDEN_RUNS + 1
