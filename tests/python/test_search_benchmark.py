"""The harness in benchmarks/search, without its peers."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from search import __main__ as command
from search import report, tasks, worker
from search.records import Record, Records
from search.regrets import Regrets
from search.run import OutOfEpochsError, Run
from search.space import grid
from search.spaces import SPACES

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "minimizer"),
    [
        ("hartmann3", [0.114614, 0.555649, 0.852547]),
        ("hartmann6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]),
    ],
)
def test_hartmann_has_no_regret_at_its_published_minimizer(name, minimizer):
    task = tasks.load(name)
    curve = task.curve({f"x{i}": x for i, x in enumerate(minimizer)}, RNG)
    assert curve[-1] == pytest.approx(task.optimum, abs=1e-5)
    assert curve[0] > curve[-1] + 0.5


@pytest.mark.parametrize("name", SPACES)
def test_a_table_has_a_curve_for_each_point_of_its_grid(name):
    table, configs = tasks.load(name), grid(SPACES[name])
    assert table.curves.shape == (len(configs), 27)
    nearby = configs[-1] | {"rate": 0.9 * configs[-1]["rate"]}
    np.testing.assert_array_equal(table.curve(nearby, RNG), table.curves[-1])


def test_a_run_pays_for_each_epoch_until_divergence_and_scores_only_the_last():
    table = tasks.load("flower-net")
    configs, final = grid(table.space), table.curves[:, -1]
    best, diverges_at_once = configs[np.nanargmin(final)], configs[np.isnan(table.curves[:, 0]).argmax()]
    run = Run(table, seed=0, budget=30)
    assert all(map(math.isnan, run.train(diverges_at_once, 0, 27)))
    list(run.train(best, 0, 9))
    assert (run.spent, run.improvements) == (10, [])
    list(run.train(best, 9, 27))
    assert run.improvements == [(28, 0.0)]
    with pytest.raises(OutOfEpochsError):
        list(run.train(best, 0, 3))
    assert run.spent == 30


def test_a_verdict_allows_one_standard_error_and_needs_every_seed(tmp_path):
    records = Records(tmp_path)
    theirs = [0.1, 0.3]  # a standard error of 0.1
    ours = {"better": [0.1, 0.1], "close": [0.29, 0.29], "worse": [0.31, 0.31], "unfinished": [0.0]}
    for task in ours:
        for entrant, regrets in [("asha", ours[task]), ("optuna", theirs), ("random", theirs)]:
            for seed, regret in enumerate(regrets):
                records.write(entrant, task, seed, Record("1", 2856, [(27, regret)], 1.0, 0.0))
    verdicts = report.verdicts(Regrets(records, ["asha", "optuna", "random"], list(ours), seeds=2))
    assert "at 1,428 | yes | within 1 s.e. | **no** | not run |" in verdicts
    assert "at 714 | yes | **no** | **no** | not run |" in verdicts


def test_the_benchmark_resumes_promotions_and_reuses_its_runs(tmp_path, monkeypatch, capsys):
    worker.fill(str(tmp_path), "random", ["flower-net"], seeds=2, epochs=81, seconds=1000)
    before = Records(tmp_path).read("random", "flower-net")
    # The first bracket costs 27 + 9 * 2 + 3 * 6 + 18 epochs if promotions resume.
    assert [[spent for spent, _ in run.improvements] for run in before.values()] == [[81], [81]]
    assert before[0].regret(80) == before[0].blind_regret > before[0].regret(81)

    arguments = f"--entrants random --tasks flower-net --seeds 3 --epochs 81 --records {tmp_path}"
    monkeypatch.setattr(sys, "argv", ["search", *arguments.split()])
    command.main()
    after = Records(tmp_path).read("random", "flower-net")
    assert after.keys() == {0, 1, 2}
    assert after[0] == before[0]
    mean = np.mean([run.regret(81) for run in after.values()])
    assert f"| 81 | random Hyperband | {1000 * mean:.{int(mean < 0.1)}f} ± " in capsys.readouterr().out
