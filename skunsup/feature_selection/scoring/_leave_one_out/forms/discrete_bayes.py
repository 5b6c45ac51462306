"""Naive Bayes on counts without each row, by taking the row's values out of the counts."""

import numpy as np
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Predictions, Rows, Unsupported
from skunsup.feature_selection.scoring._leave_one_out.forms.form import ClosedForm, left_out_priors
from skunsup.feature_selection.scoring._models.discrete_bayes import DiscreteBayes


class LeftOutDiscreteBayes(DiscreteBayes, ClosedForm):
    models = MultinomialNB, ComplementNB, BernoulliNB

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        if scales is not None or rows.weights is not None:
            raise Unsupported("there are weights, or a scaler")
        if getattr(model, "norm", False):
            raise Unsupported("the norm changes with each row")
        super().__init__(model, rows)
        # An unclear label is left to the row's own fold.
        self._settles_ties = False
        tables = self._tables
        is_member = rows.y == np.arange(len(rows.classes))[:, None]
        if type(model) is ComplementNB:
            self._tables = tables._replace(is_counted=~is_member)
            return
        tables = tables._replace(is_counted=is_member)
        if model.fit_prior and model.class_prior is None:
            tables = tables._replace(log_priors=left_out_priors(None, rows.y))
        if type(model) is BernoulliNB:
            if (tables.values != 1).any():
                raise Unsupported("BernoulliNB gets values other than 0 and 1")
            totals = np.bincount(rows.y) - 1 + 2 * model.alpha
            present = _log_where_positive(tables.counts - 1)
            absent = _log_where_positive(totals - tables.counts)
            tables = tables._replace(
                left_out_slopes=present - absent, left_out_constants=absent - np.log(totals)
            )
        self._tables = tables

    def _judged(self, labels: np.ndarray, declined: np.ndarray) -> Predictions:
        return Predictions(labels, declined)


def _log_where_positive(counts: np.ndarray) -> np.ndarray:
    """Elsewhere no row of the class is of that kind, so any finite number will do."""
    return np.log(np.where(counts > 0, counts, 1.0))
