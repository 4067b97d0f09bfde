"""The drop-in on real Keras. Each script runs in a process of its own, so the test run never loads TensorFlow."""

import hashlib
import json
import shutil
import signal
import textwrap
from pathlib import Path

import psutil
import pytest

from helpers import is_gone, wait_until

ROOT = Path(__file__).parent.parent.parent

PRELUDE = """
import json, os, pathlib, sys, time
import keras, numpy as np
from ebbtide.compat import keras_tuner as kt

X = np.random.default_rng(0).standard_normal((64, 3)).astype("float32")
y = X @ np.float32([[1], [2], [3]])

def linear(rate):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.Adam(rate), "mse", metrics=["mae"])
    return model

def build(hp):
    return linear(hp.Float("rate", 0.01, 0.2, sampling="log"))

def trials(tuner):
    return list(tuner.oracle.trials.values())

def all_completed(tuner):
    assert trials(tuner) and all(t.status == "COMPLETED" for t in trials(tuner)), [t.message for t in trials(tuner)]
"""


def with_prelude(source):
    return PRELUDE + textwrap.dedent(source)


@pytest.mark.parametrize("backend", ["tensorflow", "torch", "jax"])
def test_a_promoted_trial_ends_with_the_loss_of_an_uninterrupted_run(backend, run_script, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    run_script(with_prelude("""
        linear(0.1).fit(X, y, verbose=0)  # the caller has already run the framework
        fit = dict(shuffle=False, batch_size=16, verbose=0)
        # It restores the first epoch's weights, which a promotion must not go on from.
        undo = keras.callbacks.EarlyStopping("loss", mode="max", patience=99, restore_best_weights=True)
        hp = kt.HyperParameters()
        hp.Choice("rate", [0.05, 0.1])
        tuner = kt.Hyperband(build, "loss", max_epochs=8, factor=2, min_epochs=2, hyperparameters=hp, workers=2)
        tuner.search(X, y, callbacks=[undo], **fit)
        all_completed(tuner)
        (best,) = tuner.oracle.get_best_trials()
        assert (best.hyperparameters["tuner/initial_epoch"], best.hyperparameters["tuner/round"]) == (4, 2)
        whole = linear(best.hyperparameters["rate"])
        loss = whole.fit(X, y, epochs=8, **fit).history["loss"][-1]
        np.testing.assert_allclose(best.score, loss, rtol=1e-6)
        np.testing.assert_allclose(tuner.get_best_models()[0].get_weights()[0], whole.get_weights()[0], rtol=1e-6)
        assert keras.backend.backend() == os.environ["KERAS_BACKEND"] and "keras_tuner" not in sys.modules
    """))  # fmt: skip


def test_scores_and_best_models_equal_keras_tuners(run_script):
    run_script(with_prelude("""
        import keras_tuner

        def outcome(library, name):
            def choose(hp):
                return linear(hp.Choice("rate", [0.3, 0.9]))

            objective = ["val_mae", library.Objective("loss", "min")]
            tuner = library.GridSearch(choose, objective, executions_per_trial=2, project_name=name)
            tuner.search(X, y, epochs=6, shuffle=False, batch_size=16, validation_data=(X[:9], y[:9] / 2), verbose=0)
            ranked = tuner.oracle.get_best_trials(2)
            assert any(trial.best_step < 5 for trial in ranked)
            numbers = [
                [t.hyperparameters["rate"], t.score, t.best_step, t.metrics.get_last_value("mae")] for t in ranked
            ]
            return numbers, [model.get_weights()[0] for model in tuner.get_best_models(2)]

        for ours, theirs in zip(outcome(kt, "ours"), outcome(keras_tuner, "theirs")):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    """))  # fmt: skip


def test_data_of_each_kind_settings_and_tensorboard(run_script):
    run_script(with_prelude("""
        import pandas as pd, tensorflow as tf

        class Batches(keras.utils.PyDataset):
            def __len__(self):
                return 2
            def __getitem__(self, i):
                return X[32 * i:32 * i + 32], y[32 * i:32 * i + 32]

        dataset = tf.data.Dataset.from_tensor_slices((X, y / 2)).shuffle(64).map(lambda a, b: (a, 2 * b)).cache()
        dataset = dataset.batch(32).prefetch(tf.data.AUTOTUNE)
        keras.config.set_epsilon(1e-5)
        keras.config.set_dtype_policy("float64")

        class EachKind(kt.HyperModel):
            def build(self, hp):
                assert keras.config.epsilon() == 1e-5 and keras.config.dtype_policy().name == "float64"
                return linear(0.0)

            def fit(self, hp, model, kinds, **kwargs):
                return model.fit(*kinds[hp.Int("kind", 0, 2)], **kwargs)

        tuner = kt.GridSearch(EachKind(), "loss", workers=2)
        kinds = [(pd.DataFrame(X), pd.DataFrame(y)), (dataset,), (Batches(),)]
        tuner.search(kinds, callbacks=[keras.callbacks.TensorBoard("tb")])
        all_completed(tuner)
        np.testing.assert_allclose([trial.score for trial in trials(tuner)], [np.mean(y**2)] * 3, rtol=1e-5)
        logged = pathlib.Path("tb/0002/execution0")
        assert list(logged.glob("train/events*")) and b"kind" in next(logged.glob("events*")).read_bytes()

        calling = tf.data.Dataset.from_generator(lambda: iter([1]), output_signature=tf.TensorSpec((), tf.int32))
        try:
            tuner.search(x=calling)
        except TypeError as error:
            assert "kwargs['x']" in str(error) and "from_generator" in str(error), error
        else:
            sys.exit("a generator was sent")
    """))  # fmt: skip


def test_oversized_models_are_skipped_and_run_trial_can_be_overridden(run_script):
    run_script(with_prelude("""
        def sized(hp):
            units = hp.Choice("units", [100, 200, 300, 400, 500, 2])
            model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(units), keras.layers.Dense(1)])
            model.compile("adam", lambda a, b: keras.ops.abs(a - b), metrics=["mae"])
            return model

        class Batched(kt.GridSearch):
            def run_trial(self, trial, *args, **kwargs):
                kwargs["batch_size"] = 32 * trial.hyperparameters.values["units"]  # before build has declared it
                return super().run_trial(trial, *args, **kwargs)

            def on_epoch_end(self, trial, model, epoch, logs=None):
                optimizer = model.optimizer
                print("epoch", epoch, type(optimizer).__name__, int(optimizer.iterations), os.getpid() != caller)

        caller = os.getpid()
        tuner = Batched(sized, "mae", max_model_size=50, optimizer="sgd", max_consecutive_failed_trials=3)
        tuner.search(X, y, verbose=0)
        assert [trial.status for trial in trials(tuner)] == ["FAILED"] * 5 + ["COMPLETED"], trials(tuner)[-1].message
        assert "over max_model_size=50" in trials(tuner)[0].message
        assert "epoch 0 SGD 1 True" in pathlib.Path("untitled_project/trials/5/5.log").read_text()
        assert tuner.get_best_models(3)[0].count_params() == 11
    """))  # fmt: skip


def test_a_subclassed_model_compiled_in_fit_is_promoted_with_its_optimizer(run_script):
    run_script(with_prelude("""
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.dense = keras.layers.Dense(1)
            def call(self, x):
                return self.dense(x)

        class Late(kt.HyperModel):
            def build(self, hp):
                return Net()
            def fit(self, hp, model, **kwargs):
                model.compile("adam", "mse")
                model.fit(X, y, batch_size=64, **kwargs)
                return -int(model.optimizer.iterations)

        tuner = kt.Hyperband(Late(), max_epochs=3)
        tuner.search(verbose=0)
        assert [trial.score for trial in trials(tuner)] == [-1, -3], [trial.message for trial in trials(tuner)]
        assert tuner.get_best_models()[0].count_params() == 4
    """))  # fmt: skip


def test_a_search_killed_in_execution_2_of_3_keeps_execution_1(tmp_path, script, run_script):
    source = with_prelude("""
        class Counted(kt.HyperModel):
            def build(self, hp):
                return build(hp)
            def fit(self, hp, model, **kwargs):
                with open("fits", "a") as fits:
                    fits.write("x")
                count = os.path.getsize("fits")
                if count == 2:
                    time.sleep(600)
                history = model.fit(X, y, **kwargs)
                history.history["count"] = [count]
                return history

        tuner = kt.RandomSearch(Counted(), "loss", max_trials=1, executions_per_trial=3)
        tuner.search(verbose=0)
        assert trials(tuner)[0].metrics.get_last_value("count") == (1 + 3 + 4) / 3
        tuner.get_best_models()
    """)
    process, fits = script(source), tmp_path / "fits"
    wait_until(lambda: fits.exists() and fits.read_text() == "xx")
    process.kill()
    process.wait()
    run_script(source)
    assert fits.read_text() == "xxxx"


DYING_SEARCH = """
    def mixed(hp):
        hp.Choice("flag", [True, False]), hp.Float("tenths", 0, 0.5, step=0.1)
        with hp.conditional_scope("flag", [True]):
            hp.Int("only_then", 1, 4)
        return build(hp)

    class Dying(library.Hyperband):
        def run_trial(self, trial, *args, **kwargs):
            if library is not kt and trial.trial_id == "{dies_at}":
                os._exit(0)
            with open("ran", "a") as ran:
                print(trial.trial_id, file=ran)
            return super().run_trial(trial, *args, **kwargs)

    fit = dict(shuffle=False, verbose=0)
    tuner = Dying(mixed, "loss", max_epochs=3, seed=1, project_name="project")
    before = {{trial.trial_id: trial.score for trial in trials(tuner) if trial.status == "COMPLETED"}}
    tuner.search(X, y, **fit)
    all_completed(tuner)
    for trial in trials(tuner):
        if trial.hyperparameters["tuner/round"]:
            whole = linear(trial.hyperparameters["rate"]).fit(X, y, epochs=3, **fit)
            np.testing.assert_allclose(trial.score, whole.history["loss"][-1], rtol=1e-5)
    assert len(tuner.get_best_models(4)) == 4
    print(json.dumps([before, len(trials(tuner))]))
"""


def test_a_search_that_died_under_keras_tuner_is_finished_and_its_files_are_unchanged(tmp_path, run_script):
    def digests(paths):
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths if path.is_file()}

    source = textwrap.dedent(DYING_SEARCH.format(dies_at="0003"))
    run_script(f"{PRELUDE}import keras_tuner as library\n{source}")
    theirs = digests((tmp_path / "project").rglob("*"))
    scores = {
        f"000{n}": json.loads((tmp_path / f"project/trial_000{n}/trial.json").read_text())["score"] for n in range(3)
    }

    output = run_script(f"{PRELUDE}library = kt\n{source}")
    assert json.loads(output.splitlines()[-1]) == [scores, 6]
    assert (tmp_path / "ran").read_text().split() == [f"000{n}" for n in range(6)]
    assert digests(theirs) == theirs


def test_keras_tuners_projects_with_failures_are_taken_over_wherever_they_died(run_script):
    run_script(with_prelude("""
        import keras_tuner

        class Died(BaseException):
            pass

        def declare(hp):
            return hp.Int("a", 0, 9), hp.Float("b", 0, 0.35, step=0.1)

        def tuner(library, kind, dies_at, **options):
            class BlackBox(getattr(library, kind)):
                def run_trial(self, trial):
                    if library is keras_tuner and int(trial.trial_id) == dies_at:
                        raise Died
                    a, b = declare(trial.hyperparameters)
                    return float("nan") if (a + round(10 * b)) % 6 == 0 else a // 3 + 1  # many ties

            options["max_consecutive_failed_trials"] = 99
            return BlackBox(declare, project_name=f"{kind}{dies_at}", seed=3, **options)

        def completed(tuner):
            found = [(t.hyperparameters.values, t.score) for t in trials(tuner) if t.status == "COMPLETED"]
            return {(v["a"], round(v["b"], 9), v.get("tuner/epochs"), score) for v, score in found}

        cases = [("Hyperband", n, {"max_epochs": 9}) for n in (5, 11, 13, 19, 999)]
        for kind, dies_at, options in [*cases, ("GridSearch", 17, {}), ("RandomSearch", 4, {"max_trials": 8})]:
            theirs = tuner(keras_tuner, kind, dies_at, **options)
            try:
                theirs.search()
            except Died:
                pass
            ours = tuner(kt, kind, dies_at, **options)
            assert completed(ours) == completed(theirs) != set(), (kind, dies_at)
            ours.search()
            assert completed(ours) >= completed(theirs)
            assert {trial.status for trial in trials(ours)} <= {"COMPLETED", "FAILED"}
            if kind == "Hyperband":
                last = [t.hyperparameters for t in trials(ours) if t.hyperparameters["tuner/epochs"] == 9]
                assert {hp["tuner/bracket"] for hp in last} == {0, 1, 2}
            else:
                distinct = {(t.hyperparameters["a"], t.hyperparameters["b"]) for t in trials(ours)}
                assert len(trials(ours)) == len(distinct) == options.get("max_trials", 40)
    """))  # fmt: skip


def test_the_frozen_project_of_format_1_gives_its_best_model(tmp_path, run_script):
    shutil.copytree(ROOT / "tests" / "data" / "keras-project-v1", tmp_path / "project")
    run_script(with_prelude("""
        tuner = kt.Hyperband(build, "loss", max_epochs=2, factor=2, project_name="project")
        assert len(trials(tuner)) == 5
        (best,), (model,) = tuner.oracle.get_best_trials(), tuner.get_best_models()
        loss, _ = model.evaluate(X, y, verbose=0)
        np.testing.assert_allclose(loss, best.metrics.get_last_value("val_loss"), rtol=1e-5)
    """))  # fmt: skip


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_dataloader_worker_outlives_the_caller(sent, tmp_path, script):
    process = script("""
        import pathlib, time, torch, ebbtide
        def train(trial):
            for batch in torch.utils.data.DataLoader(range(100), num_workers=2):
                pathlib.Path("loading").touch()
                time.sleep(600)
        ebbtide.search(train, max_epochs=1, directory="study")
    """)
    wait_until((tmp_path / "loading").exists)
    tree = psutil.Process(process.pid).children(recursive=True)
    assert len(tree) >= 5
    process.send_signal(sent)
    wait_until(lambda: all(map(is_gone, tree)), seconds=5)
