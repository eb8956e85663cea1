"""Findings, verdicts and "auto"."""

import numpy as np
import pandas as pd
import pytest
from cases import THRESHOLDS, binormal_study, quick_fit
from sklearn.metrics import log_loss, roc_auc_score

import bayes_annot as ba


def names(fit):
    return {finding.name for finding in fit.check() if finding.serious}


def hard_items(n_items=500, seed=0):
    parameters = {"discrimination": 1.4, "thresholds": THRESHOLDS, "cut": 0.2, "slope": 2}
    return ba.LatentTrait().simulate(n_items, 5, parameters=parameters, seed=seed)


@pytest.mark.parametrize("n_seeds", [4, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_on_binormal_data_auto_nears_that_model_and_dependence_is_seldom_found(n_seeds):
    gaps, fired = [], 0
    for seed in range(n_seeds):
        study = binormal_study([1, 1.5, 2], 500, seed=seed)
        fits = [quick_fit(study.ratings, model) for model in ("auto", "binormal")]
        scores = [
            [score(study.truth, fit.consensus()["probability"]) for score in (roc_auc_score, log_loss)] for fit in fits
        ]
        gaps.append(np.subtract(*scores))
        fired += any(finding.name == "dependence" for finding in fits[1].check())
    # Without gold the default cannot know that the truth is just what annotators share, and pays for that doubt.
    assert (np.abs(np.mean(gaps, axis=0)) < [0.01, 0.07]).all()
    assert fired <= n_seeds / 10


@pytest.mark.parametrize("model", ["empirical_roc", "binormal"])
@pytest.mark.parametrize("path", ["caries/grouped.csv", "llmjudge/ratings.csv"])
@pytest.mark.slow
def test_dependence_is_found_on_real_data(shared, path, model):
    assert "dependence" in names(quick_fit(shared / "data" / path, model))


def test_hard_items_fail_the_papers_model_in_the_summary_and_auto_allows_for_them():
    data = hard_items().ratings
    assert "- Annotators err together" in quick_fit(data, "binormal").summary().partition("Serious findings:")[2]
    fit = quick_fit(data, "auto")
    assert not names(fit)
    assert '"auto" picked latent_trait because' in " ".join(fit.summary().split())


def test_with_all_gold_shared_mistakes_are_not_serious_even_with_repeat_readings():
    study = hard_items(300)
    table = study.ratings.to_frame()
    fit = quick_fit(table, "empirical_roc", gold=study.truth)
    assert not names(fit)
    assert "does not bias their scores" in " ".join(fit.summary().split())
    assert "add gold" not in repr(fit.check())
    assert not names(quick_fit(pd.concat([table, table]), "empirical_roc", gold=study.truth))


@pytest.mark.parametrize(("name", "each"), [("rte", 2), ("anger", 5), ("surprise", 3), ("vandyke", 2)])
def test_auto_does_not_take_thin_data_as_proof_of_independence(shared, name, each):
    ratings, truth = (pd.read_csv(shared / "data" / name / f"{part}.csv") for part in ("ratings", "truth"))
    thin = ratings.sample(frac=1, random_state=2).groupby("item").head(each)
    auto, independent = (
        log_loss(truth["truth"], quick_fit(thin, model).consensus()["probability"].loc[truth["item"]])
        for model in ("auto", "binormal")
    )
    assert auto < 0.85 * independent


def test_auto_follows_the_gold_and_the_features():
    study = hard_items(100)
    table = study.ratings.to_frame()
    assert quick_fit(table, "auto", gold=study.truth).model.name == "empirical_roc"
    assert quick_fit(table, "auto", gold={0: 1, 1: 3, 2: 5}).model.name == "latent_grade"
    assert quick_fit(table, "auto", features=study.truth.to_frame("x")).model.name == "expertise"


def test_class_codes_asked_for_as_a_scale_raise_a_warning():
    confusion = np.eye(4) * 0.92 + 0.02
    study = ba.DawidSkene().simulate(400, 5, 4, parameters={"confusion": confusion, "prevalence": 0.25}, seed=0)
    with pytest.warns(ba.AnnotationWarning, match="codes of classes.*--truth class"):
        quick_fit(study.ratings, "auto", truth="binary")


def test_a_copy_is_found():
    table = hard_items().ratings.to_frame()
    fit = quick_fit(pd.concat([table, table.query("annotator == 2").assign(annotator=7)]), "latent_trait")
    [found] = [finding for finding in fit.check() if finding.name == "copies"]
    assert '["2", "7"]' in found.message


@pytest.mark.slow
def test_gold_that_disagrees_is_found():
    study = binormal_study([3, 3, 3, 3, 3], 400)
    table, gold = study.ratings.to_frame(), study.truth[:60]
    assert not names(quick_fit(table, "binormal", gold=gold))
    assert "would mislabel" in repr(quick_fit(table, "binormal", gold=gold.where(gold.index >= 10, 1 - gold)).check())
    assert "runs against the ratings" in repr(quick_fit(table, "latent_trait", gold=1 - gold).check())
    with pytest.warns(ba.AnnotationWarning, match="gold is of one class"):
        quick_fit(table, "latent_trait").calibrate(gold[gold == 1])


def contradicted(fit):
    return [finding for finding in fit.check() if "contradicts clear ratings" in finding.message]


@pytest.mark.parametrize("model", ["latent_trait", "binormal", "dawid_skene"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_wrong_gold_is_listed_and_right_gold_is_not(model, seed):
    thresholds = np.zeros(1) if model == "dawid_skene" else THRESHOLDS
    study = binormal_study(np.linspace(1.4, 2.6, 7), 600, 0.3, seed, thresholds)
    gold = study.truth[:200]
    assert not contradicted(quick_fit(study.ratings, model, gold=gold))
    [found] = contradicted(quick_fit(study.ratings, model, gold=gold.where(gold.index >= 20, 1 - gold)))
    wrong = [item for item in found.items if item < 20]
    assert len(wrong) >= max(10, 0.8 * len(found.items))
    assert f'"{found.items[0]}", "{found.items[1]}"' in found.message


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_slips_on_clear_items_are_serious_and_hard_items_are_not(seed):
    hard, clear = hard_items(1000, seed), binormal_study([2.2] * 5, 1000, seed=seed)
    assert "gold" not in names(quick_fit(hard.ratings, "latent_trait").calibrate(hard.truth[:600]))
    slipped = clear.truth[:600].where(lambda gold: gold.index >= 60, 1 - clear.truth)
    assert contradicted(quick_fit(clear.ratings, "latent_trait").calibrate(slipped))[0].serious


def test_a_fit_saved_without_its_ratings_names_no_gold_item(tmp_path):
    study = binormal_study([3] * 5, 200)
    table, gold = study.ratings.to_frame(), study.truth[:60].where(lambda z: z.index >= 10, 1 - study.truth)
    fit = quick_fit(table.assign(item=table["item"].map("slide{}".format)), "binormal", gold=gold.add_prefix("slide"))
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert "slide" in contradicted(fit)[0].message
    assert contradicted(ba.load(tmp_path / "fit.nc"))
    assert b"slide" not in (tmp_path / "fit.nc").read_bytes()


@pytest.mark.parametrize("model", ["latent_trait", "dawid_skene", "majority_vote"])
@pytest.mark.parametrize(
    ("separation", "prevalence", "barely"),
    [
        ([1.7] * 4, 0.005, True),
        ([0] * 4, 0.5, True),
        ([1.7] * 4, 0.1, False),
        ([0.45] * 40, 0.5, False),
        ([2] * 3 + [0] * 7, 0.3, False),
        ([2, 2, 2, 2, -2, -2], 0.5, False),
    ],
    ids=["swamped", "all guess", "rare", "many weak", "most guess", "reversed"],
)
@pytest.mark.slow
def test_annotators_who_barely_agree_are_found(model, separation, prevalence, barely):
    study = binormal_study(separation, 3000, prevalence, thresholds=np.zeros(1))
    assert ("agreement" in names(quick_fit(study.ratings, model, max_iter=40))) == barely


def test_chance_agreement_is_found_when_the_fit_gives_nobody_any_skill():
    model = ba.LatentTrait(discrimination=ba.Pooled(0.0, 1e-4, 1e-4))
    assert "agreement" in names(quick_fit(binormal_study([0] * 4, 1000).ratings, model))


@pytest.mark.parametrize("name", ["surprise", "politifact", "trec", "quiz_medicine"])
def test_the_noisiest_real_crowds_agree_beyond_chance(shared, name):
    assert "agreement" not in names(quick_fit(shared / "data" / name / "ratings.csv", "majority_vote"))


def test_a_normal_trait_on_two_separate_classes_is_caught_by_the_gold():
    study = binormal_study([2.2] * 5, 300)
    normal, learned = (
        quick_fit(study.ratings, ba.LatentTrait(shape=shape, insight=0)) for shape in ("normal", "learned")
    )
    assert "AUC on the gold items" in repr(normal.calibrate(study.truth).check())
    assert "AUC on the gold items" not in repr(learned.calibrate(study.truth).check())


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (ba.LatentTrait(groups=[range(4)], nodes=11), {}, "three groups"),
        ("latent_trait", {"levels": range(1, 12)}, "one half of the scale"),
        ("binormal", {"features": pd.DataFrame({"x": range(60)})}, "ignores features"),
    ],
)
def test_input_that_the_model_cannot_use_as_meant_raises_a_warning(model, options, words):
    with pytest.warns(ba.AnnotationWarning, match=words):
        quick_fit(hard_items(60).ratings.to_frame(), model, **options)


def test_em_that_stops_early_says_so():
    with pytest.warns(ba.AnnotationWarning, match=r"did not converge.* Raise max_iter\.$"):
        fit = quick_fit(hard_items().ratings, "binormal", max_iter=3)
    assert "convergence" in names(fit)


def workers(seed, n_levels):
    """150 workers with 3 to 300 ratings each, of whom the last 30 answer at random."""
    rng = np.random.default_rng(seed)
    sizes = np.r_[np.geomspace(3, 300, 120), np.geomspace(3, 99, 10), np.linspace(100, 300, 20)].astype(int)
    truth, annotator = rng.random(1800) < 0.4, np.arange(150).repeat(sizes)
    item = np.concatenate([rng.choice(1800, size, replace=False) for size in sizes])
    separation, leniency = np.r_[rng.uniform(1.4, 2.6, 120), np.zeros(30)], rng.normal(0, 0.4, 150)
    perceived = (truth[item] - 0.5) * separation[annotator] + leniency[annotator] + rng.normal(size=len(item))
    rating = np.digitize(perceived, THRESHOLDS if n_levels == 5 else [0])
    return pd.DataFrame({"item": item, "annotator": annotator, "rating": rating}), leniency


@pytest.mark.parametrize("n_levels", [2, 5])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        ("auto", "map"),
        ("empirical_roc", "map"),
        pytest.param("latent_trait", "map", marks=pytest.mark.slow),
        pytest.param("auto", "laplace", marks=pytest.mark.slow),
        pytest.param("latent_trait", "laplace", marks=pytest.mark.slow),
    ],
)
def test_verdicts_are_fair_to_good_workers_and_find_random_ones(model, method, n_levels):
    tables = []
    for seed in range(3):
        table, leniency = workers(seed, n_levels)
        tables.append(quick_fit(table, model, method).annotators().assign(true_leniency=leniency))
    found = pd.concat(tables)
    good, random = found[found.index < 120], found[found.index >= 130]
    assert good["verdict"].isin(["random", "reversed"]).mean() <= 0.02
    assert (random["verdict"] == "random").mean() >= 0.9
    assert set(found.query("n_ratings < 10")["verdict"]) == {"too few ratings"}
    assert found.query("n_ratings >= 100")[["leniency", "true_leniency"]].corr().iloc[0, 1] > 0.85


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_each_kind_of_annotator_gets_its_verdict(method):
    table = binormal_study([2.5, 2.5, 2, 0.65, 0, -2], 600).ratings.to_frame()
    extra = pd.DataFrame({"item": [*range(40), 0, 1, 2], "annotator": [6] * 40 + [7] * 3, "rating": [3] * 41 + [1, 5]})
    found = quick_fit(pd.concat([table, extra]), "binormal", method).annotators()
    expected = ["good", "good", "good", "weak", "random", "reversed", "constant", "too few ratings"]
    assert found["verdict"].tolist() == expected
    assert found["auc_latent"].isna().tolist() == [verdict == "constant" for verdict in expected]


@pytest.mark.parametrize(("model", "method"), [("binormal", "laplace"), ("latent_trait", "map")])
def test_nobody_is_called_random_beside_an_interval_that_excludes_chance(model, method):
    fit = quick_fit(binormal_study([2.5, 2.5, 2.5, *np.linspace(-0.3, 0.5, 17)], 400).ratings, model, method)
    tables = [fit.annotators(), fit.annotators(prob=0.5), fit.annotators(scope="rated")]
    random = pd.concat(tables).query("verdict == 'random'")
    assert len(random) > 5
    assert ((random["low"] <= 0.5) & (random["high"] >= 0.5)).all()


def test_the_luckiest_of_many_guessers_are_not_praised():
    study = binormal_study([2.5] * 5 + [0] * 300, 400)
    verdict = quick_fit(study.ratings, "empirical_roc", "ml", gold=study.truth).annotators()["verdict"]
    assert set(verdict[5:]) == {"random", "unclear"}


def test_too_few_ratings_is_said_of_few_ratings_only():
    found = quick_fit(workers(0, 2)[0], "empirical_roc").annotators()
    assert ((found["verdict"] == "too few ratings") == (found["n_ratings"] < 10)).all()
    assert "unclear" in set(found["verdict"])


def test_the_summary_ranks_every_annotator_who_has_a_score():
    fit = quick_fit(workers(0, 2)[0], "empirical_roc")
    assert "worst of 150)" in " ".join(fit.summary().split())


def test_verdicts_with_several_classes():
    confusion = np.stack([np.eye(3) * 0.85 + 0.05] * 3 + [np.full((3, 3), 1 / 3)])
    study = ba.DawidSkene().simulate(300, 4, 3, parameters={"confusion": confusion, "prevalence": 1 / 3}, seed=0)
    assert quick_fit(study.ratings, "dawid_skene").annotators()["verdict"].tolist() == ["good"] * 3 + ["random"]
