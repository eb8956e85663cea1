"""With `scheduler=`, every option and every question gives what one process gives, or is refused by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, quick_fit
from operation_cases import rubric, with_a_cheat

import bayes_annot as ba
from bayes_annot.inference.distributed import coding
from bayes_annot.inference.laplace import normal
from bayes_annot.reading.facts import FACT_OPTIONS

STUDY = binormal_study([2.2, 1.8, 1.4, 1.0, 2.0, 1.4, 1.2, 0.8], n_items=120, prevalence=0.4)
TRUTH, PLAIN = STUDY.truth, STUDY.ratings.to_frame()
TABLE = PLAIN.assign(patient=PLAIN["item"] // 4)
SCANS = TABLE.assign(annotator=TABLE["annotator"] % 4, scan=np.where(TABLE["annotator"] < 4, "ct", "mr"))
SITES = pd.DataFrame({"site": np.where((TRUTH + TRUTH.index % 3) > 1, "south", "north")})
YEARS = pd.DataFrame({"years": [9, 7, 4, 1, 8, 5, 2, 3]}).rename_axis("annotator")
NOISE = np.random.default_rng(0).random(len(PLAIN))

QUESTIONS = {
    "annotators": lambda fit: fit.annotators(),
    "rated": lambda fit: fit.annotators(scope="rated"),
    "prevalence": lambda fit: fit.prevalence(),
    "these": lambda fit: fit.contrast(*fit.annotators().index[:2]),
    "any": lambda fit: fit.contrast("ct", "mr", by="condition", readers="any"),
    "conditions": lambda fit: fit.conditions(),
    "effects": lambda fit: fit.effects(),
    "roc": lambda fit: fit.roc(),
    "operating point": lambda fit: fit.operating_point(3.5),
    "confusion": lambda fit: fit.confusion(),
    "consensus": lambda fit: fit.consensus(),
    "predict": lambda fit: fit.predict(PLAIN[:40]),
    "findings": lambda fit: pd.Series([found.name for found in fit.check()]),
}
CASES = {
    "cluster": (TABLE, "binormal", {"cluster": "patient"}),
    "condition": (SCANS, "binormal", {"condition": "scan", "gold": TRUTH}),
    "formula for the truth": (PLAIN, "binormal", {"item_data": SITES, "formulas": {"truth": "site"}}),
    "formula for skill": (PLAIN, "binormal", {"annotator_data": YEARS, "formulas": {"skill": "years"}}),
    "reference": (PLAIN, "auto", {"reference": [0, 1]}),
    "ample gold": (PLAIN, "auto", {"gold": TRUTH[:100]}),
    "bins": (PLAIN.assign(rating=(PLAIN["rating"] + NOISE).round(1)), "binormal", {"bins": 4}),
    "groups": (PLAIN, ba.LatentTrait(groups=[[0, 4]], nodes=21), {}),
    "known": (PLAIN, ba.Binormal(known={0: ba.Known(accuracy=0.9)}), {}),
    "questions and times": (with_a_cheat(rubric("binary")[0]), "auto", {}),
    "probabilities": (PLAIN, "binormal", {"probabilities": (0.3 + 0.4 * TRUTH[60:]).to_frame("probability")}),
}


def answers(fit):
    """By question, the table or the refusal."""
    found = {}
    for name, ask in QUESTIONS.items():
        try:
            found[name] = pd.DataFrame(ask(fit))
        except ba.DataError as error:
            found[name] = pd.DataFrame([str(error)])
    return found


def assert_same_answers(spread, alone):
    """Laplace's draws rest on finite differences, which magnify the rounding of sums made in another order."""
    expected = answers(alone)
    for name, table in answers(spread).items():
        pd.testing.assert_frame_equal(table, expected[name], rtol=0, atol=1e-3, obj=name)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(coding, "SAMPLE_RATINGS", 1)
    monkeypatch.setattr(coding, "SAMPLE_ITEMS", 10)


@pytest.mark.slow
@pytest.mark.parametrize(("table", "model", "options"), CASES.values(), ids=CASES)
def test_a_table_with_a_scheduler_gives_every_answer_of_one_process(client, tmp_path, table, model, options):
    alone = quick_fit(table, model, "laplace", draws=50, **options)
    spread = quick_fit(table, model, "laplace", draws=50, scheduler=client, consensus=tmp_path / "items", **options)
    assert_same_answers(spread, alone)
    assert spread.summary().partition("\n\n")[2] == alone.summary().partition("\n\n")[2]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "items"), spread.consensus())
    for ratings in (True, False):
        spread.save(tmp_path / "spread.nc", ratings=ratings)
        alone.save(tmp_path / "alone.nc", ratings=ratings)
        assert_same_answers(ba.load(tmp_path / "spread.nc"), ba.load(tmp_path / "alone.nc"))


@pytest.mark.slow
def test_clusters_widen_an_interval_with_a_scheduler_too(client):
    copies = pd.concat(PLAIN.assign(patient=PLAIN["item"], item=PLAIN["item"] * 10 + k) for k in range(6))
    options = {"cluster": "patient", "draws": 200}
    spread = quick_fit(copies, "binormal", "laplace", scheduler=client, **options)
    alone = quick_fit(copies, "binormal", "laplace", **options)
    pd.testing.assert_series_equal(spread.prevalence(), alone.prevalence(), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["ample gold", "bins", "groups"])
def test_partitioned_data_that_the_client_comes_to_hold_gives_every_answer_of_one_process(client, case):
    table, model, options = CASES[case]
    spread = quick_fit(dd.from_pandas(table, npartitions=3), model, "laplace", draws=50, scheduler=client, **options)
    assert_same_answers(spread, quick_fit(table, model, "laplace", draws=50, **options))


@pytest.mark.slow
def test_random_restarts_begin_where_they_do_in_one_process(client):
    options = {"restarts": 6, "max_iter": 2, "tol": 0}  # too few passes to forget the start
    noisy = binormal_study([0.3] * 4, n_items=200).ratings
    first = quick_fit(noisy, "empirical_roc", "ml", **options | {"restarts": 0})
    alone = quick_fit(noisy, "empirical_roc", "ml", **options)
    assert alone.log_likelihood > first.log_likelihood
    spread = quick_fit(noisy, "empirical_roc", "ml", scheduler=client, **options)
    assert spread.log_likelihood == pytest.approx(alone.log_likelihood, abs=1e-8)


@pytest.mark.slow
def test_a_large_sparse_curvature_gives_the_draws_of_one_process(client, monkeypatch):
    monkeypatch.setattr(normal, "MOST_DENSE", 0)
    spread, alone = (quick_fit(PLAIN, "binormal", "laplace", draws=10, scheduler=one) for one in (client, None))
    pd.testing.assert_frame_equal(spread.annotators(), alone.annotators(), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("n_gold", "name"), [(50, "latent_trait"), (89, "latent_trait"), (90, "empirical_roc")])
def test_auto_judges_the_share_of_gold_among_all_items(client, small_sample, n_gold, name):
    options = {"gold": TRUTH[:n_gold], "max_iter": 2}
    spread = quick_fit(dd.from_pandas(PLAIN, npartitions=3), "auto", scheduler=client, **options)
    assert spread.model.name == quick_fit(PLAIN, "auto", **options).model.name == name


@pytest.mark.slow
def test_ratings_that_stay_on_the_workers_give_the_scores_of_one_process(client, small_sample):
    experts = PLAIN[(PLAIN["annotator"] > 1) | (PLAIN["item"] < 40)]  # two of them rated the gold items alone
    options = {"gold": TRUTH[:40], "draws": 50}
    spread = quick_fit(dd.from_pandas(experts, npartitions=3), "binormal", "laplace", scheduler=client, **options)
    alone = quick_fit(experts, "binormal", "laplace", **options)
    assert spread.data is None
    for name in ("prevalence", "predict"):
        pd.testing.assert_frame_equal(answers(spread)[name], answers(alone)[name], atol=1e-4)
    pd.testing.assert_series_equal(spread.contrast(0, 1), alone.contrast(0, 1))
    # The others' counts use a sample of their unverified items, which adds less error than the gold leaves.
    found, expected = spread.annotators(), alone.annotators()
    assert ((found["auc"] - expected["auc"]).abs() < (expected["high"] - expected["low"]) / 4).all()


@pytest.mark.slow
def test_what_is_measured_on_the_clients_sample_is_not_crowded_with_gold(client, small_sample, monkeypatch):
    study, gold_shares, derived = binormal_study([2.0, 1.5, 1.0], n_items=2000), [], ba.Binormal.derived

    def watched(model, draws, design):
        gold_shares.append((design.item_gold >= 0).mean())
        return derived(model, draws, design)

    monkeypatch.setattr(ba.Binormal, "derived", watched)
    frame = dd.from_pandas(study.ratings.to_frame(), npartitions=2)
    quick_fit(frame, "binormal", scheduler=client, gold=study.truth[:100])
    assert gold_shares == [pytest.approx(0.05, abs=0.046)]  # three standard errors among 200 items


@pytest.mark.slow
def test_bins_are_never_made_from_the_sample_alone(client, small_sample):
    scores = PLAIN["rating"] + NOISE.round(2)
    table = PLAIN.assign(rating=scores.where(PLAIN["annotator"] < 4, scores * 100).round(2))
    options = {"gold": table.groupby("item")["rating"].first()[:12], "max_iter": 2}
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ba.DataError, match=r"different units.*--bins=common"):
        quick_fit(frame, "auto", scheduler=client, **options)
    options["bins"] = "common"
    spread = quick_fit(frame, "auto", scheduler=client, **options)
    assert list(spread.prevalence().index) == list(quick_fit(table, "auto", **options).prevalence().index)


@pytest.mark.parametrize("name", [*FACT_OPTIONS, "probabilities", "ticks"])
def test_partitioned_data_refuses_a_studys_facts_by_name(client, name):
    with pytest.raises(ba.DataError, match=f"cannot take {name}="):
        quick_fit(dd.from_pandas(TABLE, npartitions=2), "binormal", scheduler=client, **{name: "patient"})


@pytest.mark.parametrize("name", ["question", "time"])
@pytest.mark.slow
def test_partitioned_data_refuses_questions_and_times_that_come_with_no_option(client, name):
    table = rubric("binary")[0] if name == "question" else PLAIN.assign(time=PLAIN["item"])
    with pytest.raises(ba.DataError, match=f'"{name}"'):
        quick_fit(dd.from_pandas(table, npartitions=2), "binormal", scheduler=client)


EXPORTS = {
    "imrmc": SCANS.set_axis(["caseID", "readerID", "score", "patient", "modalityID"], axis=1),
    "mturk": PLAIN.set_axis(["HITId", "WorkerId", "Answer.score"], axis=1).assign(AssignmentStatus="Approved"),
}


@pytest.mark.parametrize("table", EXPORTS.values(), ids=EXPORTS)
def test_partitioned_data_refuses_the_facts_that_come_with_no_option(client, table):
    columns = dict(zip(("item", "annotator", "rating"), table.columns, strict=False))
    with pytest.raises(ba.DataError, match="conditions, truth and rejected work"):
        quick_fit(dd.from_pandas(table, npartitions=2), "binormal", scheduler=client, **columns)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (PLAIN.assign(modality="mr"), 'column "modality"'),
        (PLAIN.assign(rejected=True), 'column "rejected" marks'),
        (PLAIN.assign(scanner="new"), 'differ in the column "scanner"'),
        (PLAIN.assign(count=5), "--count=count"),
        (PLAIN[:1].assign(rating=99), "rating 99"),
    ],
    ids=["conditions", "rejected work", "no repeats", "counts", "a stray code"],
)
@pytest.mark.slow
def test_what_one_process_would_not_pass_over_is_found_in_a_later_file(later, message, client, tmp_path):
    first = PLAIN.assign(modality="ct", scanner="old", text="word " * 50)
    first.to_parquet(tmp_path / "a.parquet")
    first.loc[later.index].assign(**later).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ba.DataError, match=message):
        quick_fit(tmp_path, "majority_vote", scheduler=client)


def test_partitioned_votes_need_no_annotator(client):
    table = PLAIN.drop(columns="annotator")
    spread = quick_fit(dd.from_pandas(table, npartitions=2), "majority_vote", scheduler=client)
    pd.testing.assert_frame_equal(spread.consensus(), quick_fit(table, "majority_vote").consensus())


def test_what_a_partition_warns_of_is_kept_on_the_fit(client):
    table = PLAIN.assign(annotator=PLAIN["annotator"].map(dict(enumerate("aAbcdefg"))))
    spread = quick_fit(dd.from_pandas(table, npartitions=2), "majority_vote", scheduler=client)
    assert sum("differ only in case" in text for text in spread.warnings) == 1


def test_a_file_of_gold_is_read_in_the_stated_encoding(client, tmp_path):
    (tmp_path / "gold.csv").write_bytes("item,truth\n0,да\n1,нет\n".encode("koi8-r"))
    options = {"gold": tmp_path / "gold.csv", "encoding": "koi8-r", "positive": "да"}
    spread = quick_fit(dd.from_pandas(PLAIN, npartitions=2), "majority_vote", scheduler=client, **options)
    assert spread.consensus()["label"][:2].tolist() == ["да", "нет"]


@pytest.mark.slow
def test_ratings_that_stay_on_the_workers_refuse_the_tables_that_would_differ(client, small_sample, tmp_path):
    table, model, options = CASES["bins"]
    spread = quick_fit(dd.from_pandas(table, npartitions=3), model, scheduler=client, **options)
    for ask in (spread.confusion, spread.consensus):
        with pytest.raises(ba.DataError, match="stayed on the cluster"):
            ask()
    with pytest.raises(ba.DataError, match="inside a bin"):
        spread.operating_point(5.9)
    spread.report(tmp_path / "report.html")
