"""LogisticRegression with an L2 penalty, solved to its optimum in a few readings of the rows.

Each subset is first fitted on a sample, which gives a start and a Hessian that are off by some
percent. A step on all the rows then gains about as many digits as that Hessian has right.
"""

from functools import partial

import numpy as np

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Predictions, Response
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.logistic import Logistic
from skunsup.feature_selection.scoring._newton import batches, losses
from skunsup.feature_selection.scoring._newton.design import N_INTERCEPTS
from skunsup.feature_selection.scoring._newton.solver import MAX_COEFFICIENTS
from skunsup.feature_selection.scoring._streamed import moments
from skunsup.feature_selection.scoring._streamed.descent import Descent, descend_together
from skunsup.feature_selection.scoring._streamed.family import (
    StreamedFamily,
    StreamedRows,
)
from skunsup.feature_selection.scoring._streamed.gradients import add_gradients
from skunsup.feature_selection.scoring._streamed.reader import RowReader

# A Hessian from n rows is off by about the root of its size over n.
_MIN_SAMPLE = 10_000
_SAMPLE_PER_COEFFICIENT = 50
# With many classes the sample's Hessians are dear, and need so many rows in all to repay them.
_MIN_ROWS_PER_COEFFICIENT = 1_000
# Bounds on the Newton decrement, about the squared error of a logit before the last step.
_CONVERGED = 1e-20
_CONVERGED_FOR_LABELS = 1e-16


class StreamedLogistic(StreamedFamily):
    """Coefficients are by column and logit, the intercept's first, in standardized units."""

    stands_in_for = Logistic

    def __init__(self, model: Estimator, rows: StreamedRows) -> None:
        weights = parameters.weights_of_every_class(
            rows.targets, model.class_weight, balances_weights=versions.logistic_balances_weights()
        )
        strength = versions.penalty_strength(model) / weights.sum()
        self._weights = weights / weights.sum()
        self._indicators = np.ascontiguousarray(parameters.class_indicators(rows.targets).T)
        self._n_logits = _n_logits(len(rows.classes))
        self._intercept = float(model.fit_intercept)

        train = moments.centred(rows.train, weights) if model.fit_intercept else rows.train
        squares = np.append(self._intercept, moments.mean_squares(train, self._weights))
        strengths = np.where(np.arange(len(squares)) < N_INTERCEPTS, 0.0, strength)
        scales = np.where(squares > 0, 1 / np.sqrt(squares + strengths), 0.0)
        # A column of zeros gets a penalty, which holds its coefficient at zero.
        self._penalties = np.where(squares > 0, strengths * scales**2, 1.0)
        self._train = train._replace(scales=train.scales * scales[N_INTERCEPTS:])
        self._test_on(rows.test.like(self._train))
        if self._n_logits == 1:
            # The engine counts a prediction for each of the two classes.
            self.cells_per_call *= 2

        n_sampled = max(_MIN_SAMPLE, _SAMPLE_PER_COEFFICIENT * len(squares) * self._n_logits)
        chances = _chances(self._train, rows.targets.y, self._weights, n_sampled)
        self._sample = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
        self._sample_weights = self._weights[self._sample] / chances[self._sample]

    @staticmethod
    def can_stream(model: Estimator, n_rows: int, n_columns: int, n_classes: int) -> bool:
        n_coefficients = n_columns * _n_logits(n_classes)
        if n_classes > 2 and n_rows < _MIN_ROWS_PER_COEFFICIENT * n_coefficients:
            return False
        # Without a penalty, only an exact Hessian tells whether the data determine the labels.
        return versions.penalty_strength(model) > 0 and n_coefficients <= MAX_COEFFICIENTS

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # Some readings, each with an exponential for a logit and a share of the row.
        return n_train * _n_logits(width) * (25 + size)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        columns = np.flatnonzero(masks.any(axis=0))
        members = np.column_stack([np.ones(len(masks), dtype=bool), masks[:, columns]])
        tolerance = _CONVERGED_FOR_LABELS if response == "labels" else _CONVERGED
        descents = self._started_on_sample(columns, members, tolerance)
        descend_together(descents, partial(self._gradients, columns, members))

        coefs = np.zeros((len(masks), N_INTERCEPTS + masks.shape[1], self._n_logits))
        declined = np.ones(len(masks), dtype=bool)
        for subset, descent in descents.items():
            declined[subset] = not descent.is_converged
            own = _places_of(columns)[members[subset]]
            coefs[subset, own] = descent.trial.reshape(len(own), self._n_logits)
        slopes = coefs[:, N_INTERCEPTS:].transpose(0, 2, 1)
        return self._respond(slopes, self._intercept * coefs[:, 0], declined, response)

    def _started_on_sample(
        self, columns: np.ndarray, members: np.ndarray, tolerance: float
    ) -> dict[int, Descent]:
        """For each subset whose fit on the sample succeeds."""
        reader = self._train._replace(rows=self._train.rows[self._sample])
        sample = np.empty((N_INTERCEPTS + len(columns), len(self._sample)))
        for place, block in reader.blocks(columns, N_INTERCEPTS):
            sample[:, place] = block
        sample[0] = self._intercept
        loss = self._loss_of(self._sample, self._sample_weights)
        descents = {}
        for subset, is_member in enumerate(members):
            own = _places_of(columns)[is_member]
            train = sample[is_member]
            coefs = np.zeros(len(own) * self._n_logits)
            inverse = np.zeros((len(coefs), len(coefs)))
            # The kernel also predicts test rows. None is wanted here, so one row stands in.
            test = train[:, :1].copy()
            _, is_found = batches.fit_base(train, test, self._penalties[own], *loss, coefs, inverse)
            if is_found:
                descents[subset] = Descent(coefs, inverse, tolerance)
        return descents

    def _gradients(
        self,
        columns: np.ndarray,
        members: np.ndarray,
        subsets: np.ndarray,
        points: list[np.ndarray],
    ) -> list[np.ndarray]:
        members = members[subsets]
        coefs = np.zeros((*members.shape, self._n_logits))
        coefs[members] = np.concatenate(points).reshape(-1, self._n_logits)
        by_logit = np.ascontiguousarray(coefs.transpose(0, 2, 1))
        of_loss = np.zeros(by_logit.shape)
        for place, block in self._train.blocks(columns, N_INTERCEPTS):
            block[0] = self._intercept
            loss = self._loss_of(place, self._weights[place])
            add_gradients(block, *loss, members, by_logit, of_loss)
        gradients = of_loss.transpose(0, 2, 1) + self._penalties[_places_of(columns), None] * coefs
        return [gradient[own].ravel() for gradient, own in zip(gradients, members, strict=True)]

    def _loss_of(self, rows: slice | np.ndarray, weights: np.ndarray) -> losses.Loss:
        targets = self._indicators[:, rows].astype(float, order="C")
        return losses.Loss(targets, weights, True, losses.LOGISTIC)


def _n_logits(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _places_of(columns: np.ndarray) -> np.ndarray:
    """Among the coefficients, with the intercept's."""
    return np.concatenate([[0], columns + N_INTERCEPTS])


def _chances(train: RowReader, codes: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """Each row's chance to be in a sample of about `size`.

    A third of it goes by weight, a third evenly to the classes, and a third to rows that lie far
    out. The Hessian along a rare dummy comes from its few rows alone, and they are all taken so.
    """
    class_weights = np.bincount(codes, weights)
    by_class = weights / class_weights[codes] / len(class_weights)
    reaches = np.empty(len(weights))
    for place, block in train.blocks():
        reaches[place] = weights[place] * np.square(block, out=block).max(axis=0)
    by_reach = reaches / (reaches.sum() or 1.0)
    return np.minimum(size * (weights + by_class + by_reach) / 3, 1.0)
