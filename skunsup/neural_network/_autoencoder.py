"""The auto-encoder and its training."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.progress import shown
from skunsup._core.input.magnitudes import without_overflow
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.params import (
    Seed,
    as_generator,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    draw_seed,
)
from skunsup._core.transformers import NumericTransformer
from skunsup.neural_network._network import ACTIVATIONS, Network, initial_parameters
from skunsup.neural_network._scaling import Scaling

# In units of the data's variance, which a network that has learned nothing scores.
_DIVERGED, _NEGLIGIBLE = 1e3, 1e-2


class Autoencoder(NumericTransformer):
    """Learn a short code from which a neural network can rebuild each row.

    Detail below about a thousandth of the variance is not learned, so use ``scaling="columns"``
    where the columns have different units.

    Parameters
    ----------
    n_components : int, default=2
        The length of the code.
    hidden_layer_sizes : sequence of int, default=(128,)
        The layers before the code. Those after it mirror them.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        Of the hidden layers. The code and the output are linear.
    scaling : {"shared", "columns"}, default="shared"
        X is centred, and divided by one number or by each column's own deviation. The first
        keeps distances, as PCA does; the second makes all columns count alike, in training
        and in the scores.
    alpha : float, default=0.01
        Weight decay: each step shrinks the weights by this times the learning rate.
    batch_size : int or "auto", default="auto"
        "auto" is a sixteenth of the rows, from 8 to 200.
    learning_rate_init : float or "auto", default="auto"
        Adam's step; "auto" is 0.03 over the root of the widest layer's size. `fit` shortens
        it after each epoch in which the loss rose.
    max_iter : int, default=500
        The most epochs.
    tol : float, default=0.002
        Progress is a fall of the loss by this share.
    n_iter_no_change : int, default=10
        Training ends after this many epochs without progress.
    early_stopping : bool, default=False
        Judge progress on rows that are held out, and restore the best weights at the end.
    validation_fraction : float, default=0.1
        The share of the rows that is held out.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, Generator or None, default=None

    Attributes
    ----------
    loss_curve_ : list of float
        Each epoch's mean squared error on the scaled data, whose variance is one.
    validation_loss_curve_ : list of float
        The same on the rows held out, if any.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, for scaled data.
    mean_, scale_ : ndarray of shape (n_features,)
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> from skunsup.neural_network import Autoencoder
    >>> t = np.linspace(-1, 1, 300)
    >>> X = np.column_stack([t, t**2])
    >>> Autoencoder(1, random_state=0).fit(X).score(X) > -0.001
    True
    """

    _seed: int

    def __init__(
        self,
        n_components: int = 2,
        *,
        hidden_layer_sizes: Any = (128,),
        activation: str = "relu",
        scaling: str = "shared",
        alpha: float = 0.01,
        batch_size: int | str = "auto",
        learning_rate_init: float | str = "auto",
        max_iter: int = 500,
        tol: float = 0.002,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.scaling = scaling
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the rows of X until the loss stops falling."""
        self._check_parameters()
        X = fit_input(self, X, ensure_min_samples=2)
        self._begin(X)
        Z, rng = self._scaling.applied(X, "float32"), np.random.default_rng(self._seed)
        n_held = min(int(np.ceil(self.validation_fraction * len(Z))), len(Z) - 1)
        held, rows = np.split(rng.permutation(len(Z)), [n_held * self.early_stopping])
        targets = Z[held]
        inputs, network = self._corrupted(targets, rng), self._network("float32")
        rate, mark, n_stale, best = self._first_rate, np.inf, 0, network.parameters

        last = np.inf
        for _ in shown(range(self.max_iter), self.verbose, desc="Training"):
            loss = self._epoch(network, Z, rows, rate)
            if self.early_stopping:
                loss = float(np.mean((network.outputs(inputs) - targets) ** 2, dtype=float))
                if loss < min(self.validation_loss_curve_, default=np.inf):
                    best = network.parameters.copy()
                self.validation_loss_curve_.append(loss)
            has_progressed = mark - loss > self.tol * max(loss, _NEGLIGIBLE)
            mark, n_stale = (loss, 0) if has_progressed else (mark, n_stale + 1)
            if n_stale >= self.n_iter_no_change:
                break
            # Slow progress needs time, but a loss that jitters needs smaller steps.
            rate, last = rate * (0.7 if loss > last else 1), loss

        self._parameters, self.converged_ = best, n_stale >= self.n_iter_no_change
        if not self.converged_:
            message = f"The loss was still falling after max_iter={self.max_iter} epochs."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for one epoch on X. The first batch sets the scaling, so it should be typical."""
        self._check_parameters()
        is_first = not self.__sklearn_is_fitted__()
        X = fit_input(self, X, reset=is_first, ensure_min_samples=1 + is_first)
        if is_first:
            self._begin(X)
        Z, network = self._scaling.applied(X, "float32"), self._network("float32")
        self._epoch(network, Z, np.arange(len(Z)), self._first_rate)
        self._parameters, self.converged_ = network.parameters, False
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the code of each row."""
        return without_overflow(self._encoded, new_input(self, X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give the row that each code stands for."""
        return without_overflow(self._decoded, self._codes(X))

    def score_samples(self, X: Any) -> np.ndarray:
        """Give each row's negated mean squared error of reconstruction.

        It is in the units of X, or with ``scaling="columns"`` in each column's own deviations.
        """
        return -without_overflow(self._errors, new_input(self, X))

    def score(self, X: Any, y: Any = None) -> float:
        """Give the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights."""
        return [layer[:-1] for layer in self._network("float32").layers]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases."""
        return [layer[-1] for layer in self._network("float32").layers]

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "loss_curve_", None))

    def _begin(self, X: np.ndarray) -> None:
        rng, hidden = as_generator(self.random_state), np.ravel(self.hidden_layer_sizes).tolist()
        self._sizes = [X.shape[1], *hidden, self.n_components, *hidden[::-1], X.shape[1]]
        self._parameters, self._seed = initial_parameters(self._sizes, rng), draw_seed(rng)
        self._moments, self._n_steps = np.zeros((2, len(self._parameters)), "float32"), 0
        self.mean_, self.scale_ = Scaling.of(X, is_shared=self.scaling == "shared")
        self.n_components_, self.n_iter_ = self.n_components, 0
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] = []

    @property
    def _first_rate(self) -> float:
        given = self.learning_rate_init
        return 0.03 / max(self._sizes) ** 0.5 if isinstance(given, str) else given

    @property
    def _scaling(self) -> Scaling:
        return Scaling(self.mean_, self.scale_)

    def _network(self, dtype: Any) -> Network:
        return Network(self._sizes, self.activation, self._parameters.astype(dtype))

    def _corrupted(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return Z

    def _epoch(self, network: Network, Z: np.ndarray, rows: np.ndarray, rate: float) -> float:
        """The model's own state changes only if the epoch succeeds."""
        rng, total = np.random.default_rng([self._seed, self.n_iter_ + 1]), 0.0
        size = (
            min(max(len(rows) // 16, 8), 200)
            if isinstance(self.batch_size, str)
            else self.batch_size
        )
        order = rng.permutation(rows)
        batches = slices(len(rows), size)
        moments = self._moments.copy()
        with np.errstate(all="ignore"):
            for step, batch in enumerate(batches, self._n_steps + 1):
                targets = Z.take(order[batch], axis=0)
                total += network.backpropagate(self._corrupted(targets, rng), targets) * len(
                    targets
                )
                network.adam_step(moments, step, rate, self.alpha)
        if not total / len(rows) < _DIVERGED:
            raise ValueError(
                f"Training diverged: the loss is {total / len(rows):.1e} times the variance. Lower "
                "learning_rate_init; with partial_fit, also keep the batches on one scale."
            )
        self._moments, self._n_steps, self.n_iter_ = moments, step, self.n_iter_ + 1
        self.loss_curve_.append(total / len(rows))
        return self.loss_curve_[-1]

    def _encoded(self, X: np.ndarray) -> np.ndarray:
        return self._through(self._scaling.applied(X, X.dtype), 0, len(self._sizes) // 2)

    def _decoded(self, codes: np.ndarray) -> np.ndarray:
        return self._scaling.undone(self._through(codes, len(self._sizes) // 2, None))

    def _errors(self, X: np.ndarray) -> np.ndarray:
        Z = self._scaling.applied(X, X.dtype)
        errors = (self._through(Z, 0, None) - Z) ** 2
        units = self.scale_ if self.scaling == "shared" else np.ones(X.shape[1])
        return errors @ (units**2 / X.shape[1]).astype(X.dtype)

    def _through(self, values: np.ndarray, start: int, stop: int | None) -> np.ndarray:
        network = self._network(values.dtype)
        return network.outputs(values, start, stop)

    def _check_parameters(self) -> None:
        for name in ["n_components", "max_iter", "n_iter_no_change"]:
            check_integer(name, getattr(self, name), 1)
        for size in np.ravel(self.hidden_layer_sizes).tolist():
            check_integer("Each of hidden_layer_sizes", size, 1)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("scaling", self.scaling, ["shared", "columns"])
        check_number("alpha", self.alpha, 0)
        check_integer("batch_size", self.batch_size, 1, or_else=["auto"])
        check_number(
            "learning_rate_init", self.learning_rate_init, 0, exclude_low=True, or_else=["auto"]
        )
        check_number("tol", self.tol, 0)
        check_flag("early_stopping", self.early_stopping)
        check_number("validation_fraction", self.validation_fraction, 0, 1, exclude_low=True)
