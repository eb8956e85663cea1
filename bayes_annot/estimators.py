"""The expertise model as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_annot.analysis.expertise.tables import unrated
from bayes_annot.api import fit
from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Features, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.reading import roles
from bayes_annot.reading.features import read_features
from bayes_annot.reading.read import read, read_like
from bayes_annot.results.chunks import over_draws, thinned
from bayes_annot.results.consensus import MOST_DRAWS, class_probabilities
from bayes_annot.results.tables import design_of_new


class ClassesUnknown(DataError, AttributeError):
    """The error of a withheld `classes_`. Like scikit-learn's `NotFittedError`, it lets `hasattr` answer False."""


class ExpertiseClassifier(BaseEstimator):
    """A classifier that learns from several annotators' noisy labels. `Expertise` describes the model and its options.

    `y` is a matrix of items by annotators, in which NaN, None or a code in `missing` is no label. `levels` lists the
    labels, which matters if a fold of cross-validation may lack one. After `fit`, `fit_` is the whole `Fit`.

    It does not carry scikit-learn's classifier tag: the tag makes `GridSearchCV` try to stratify by `y`, which
    refuses a matrix with gaps.
    """

    def __init__(
        self,
        noise: str | None = "bernoulli",
        *,
        input_dependent: bool = True,
        specialisation: float = Expertise.specialisation,
        predictability: float = Expertise.predictability,
        floor: float = Expertise.floor,
        method: str = "map",
        levels: Sequence[Label] | None = None,
        missing: Label | Sequence[Label] = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.noise = noise
        self.input_dependent = input_dependent
        self.specialisation = specialisation
        self.predictability = predictability
        self.floor = floor
        self.method = method
        self.levels = levels
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        priors: dict[str, Any] = {"specialisation": self.specialisation, "predictability": self.predictability}
        model = Expertise(self.noise, self.input_dependent, self.floor, **priors)
        features, (labels, annotators) = self._features(X, reset=True), _label_matrix(y)
        data = _joined(read(labels, levels=self.levels, missing=self.missing), labels, annotators, features)
        state = self.random_state
        seed = int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state
        self.fit_ = fit(data, model, method=self.method, seed=seed, progress=False)
        self._classes = pd.Index(self.fit_._record.layout.classes).to_numpy()
        self._may_be_recoded = _may_be_recoded(y)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The true classes, in the order of the columns of `predict_proba`.

        `cross_val_predict(method="predict_proba")` recodes `y` before the fit, and reads this attribute after it. To
        stop that call, a fit to a matrix that may have been recoded does not have the attribute.
        """
        check_is_fitted(self, "fit_")
        if self._may_be_recoded:
            raise ClassesUnknown(
                'y was a NumPy matrix of integers from 0, which is what cross_val_predict(method="predict_proba") '
                "passes once it has recoded each annotator's labels and made a class of the gaps. Use "
                "ExpertiseClassifier.cross_val_proba(X, y) in its place. If these integers are your own labels, "
                "fit to pandas.DataFrame(y) to have classes_."
            )
        return self._classes

    def predict_proba(self, X: Any) -> FloatArray:
        """(item, class): the probability of each true class, in the order of `classes_`."""
        check_is_fitted(self, "fit_")
        record, features = self.fit_._record, self._features(X)
        design = design_of_new(record, unrated(record, pd.RangeIndex(len(features.values)), features))
        return class_probabilities(record.model, record.item_draws, design)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self._classes[likeliest]

    def cross_val_proba(self, X: Any, y: Any, cv: Any = 5) -> FloatArray:
        """(item, class): each item's probabilities from a fit without its fold, with the classes of a fit to all of y.

        It stands in for `cross_val_predict(method="predict_proba")`, which recodes each column of `y` and makes a class
        of its gaps. `cv` is a number of folds or a splitter.
        """
        features = clone(self)._features(X, reset=True).values
        labels = _label_matrix(y)[0]
        levels = read(labels, levels=self.levels, missing=self.missing).scale
        own = clone(self).set_params(levels=list(levels.levels)) if levels.ordered else self
        rows, parts = [], []
        for train, test in check_cv(cv).split(X):
            fitted = clone(own).fit(features[train], labels[train])
            chances = pd.DataFrame(fitted.predict_proba(features[test]), test, fitted._classes)
            parts.append(chances if levels.ordered else chances.reindex(columns=list(levels.levels), fill_value=0.0))
            rows += list(test)
        if sorted(rows) != list(range(len(labels))):
            raise DataError("cv must put each item in exactly one test fold, as KFold does.")
        return pd.concat(parts).sort_index().to_numpy()

    def score(self, X: Any, y: Any) -> float:
        """The log probability of the labels `y` given `X`, per label. It needs no truth, and higher is better.

        Gaussian noise is scored in its two-point form, so that it compares with Bernoulli noise. To score
        against a known truth, use a metric of scikit-learn's: `accuracy_score(truth, classifier.predict(X))`.
        """
        check_is_fitted(self, "fit_")
        record, (labels, annotators) = self.fit_._record, _label_matrix(y)
        is_named = hasattr(y, "columns") and not roles.has_role(annotators[0], "truth")
        if labels.shape[1] == 1 < len(record.annotator_ids) and not is_named:
            raise DataError(
                f"y must have a column for each of the {len(record.annotator_ids):,} annotators, as in fit. To "
                "score against a known truth, use sklearn.metrics.accuracy_score(truth, classifier.predict(X))."
            )
        data = _joined(read_like(labels, record.layout.scale, {}), labels, annotators, self._features(X))
        model: Any = record.model
        design, draws = design_of_new(record, data), thinned(record.draws, MOST_DRAWS)
        by_draw = over_draws(lambda some: model.label_log_probability(some, design), draws, model.cost(draws, design))
        return float(logsumexp(by_draw, axis=0, b=1 / len(by_draw)).sum() / len(data))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, *, reset: bool = False) -> Features:
        """Rows count by position, as everywhere in scikit-learn."""
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        return read_features(X if sparse.issparse(X) else np.asarray(X), names)[1]


def _label_matrix(y: Any) -> tuple[np.ndarray, pd.Index]:
    """The labels, and a name for each column. A single column may come as a vector."""
    labels = y if isinstance(y, np.ndarray) else np.asarray(y, dtype=object)
    if labels.ndim not in (1, 2) or not labels.size:
        raise DataError(f"y must be a matrix of items by annotators, but its shape is {labels.shape}.")
    labels = labels.reshape(len(labels), -1)
    names = pd.Index(getattr(y, "columns", range(labels.shape[1])), name="annotator", tupleize_cols=False)
    if not names.is_unique:
        raise DataError(f'y has two columns called "{names[names.duplicated()][0]}". Give each annotator one name.')
    return labels, names


def _may_be_recoded(y: Any) -> bool:
    """Say whether `y` may be the result of numbering each column's values from 0, gaps included.

    A matrix in which every annotator gives both 0 and 1, and nothing else, is taken as it stands.
    """
    is_integer_matrix = isinstance(y, np.ndarray) and y.dtype == int and y.ndim == 2
    if not is_integer_matrix or y.min() != 0:
        return False
    is_binary = (y.min(axis=0) == 0) & (y.max(axis=0) == 1)
    return not is_binary.all()


def _joined(data: Ratings, labels: np.ndarray, annotators: pd.Index, features: Features) -> Ratings:
    """The ratings read from `labels`, with an item for every row, labelled or not."""
    if len(labels) != len(features.values):
        raise DataError(f"X has {len(features.values):,} rows and y has {len(labels):,}. Give each item a row of both.")
    return replace(
        data,
        items=pd.RangeIndex(len(labels), name="item"),
        item_codes=data.items.to_numpy(np.int32)[data.item_codes],
        annotators=annotators[data.annotators.to_numpy()],
        features=features,
    )
