"""Plots of what a transformer has found."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skunsup._core.input.columns import columns_of, factorize, is_missing
from skunsup._core.input.numeric import dense
from skunsup.plot._display import (
    AS_TEXT,
    Display,
    fitted,
    label_axes,
    label_rows,
    largest,
    names_of,
    shortened,
    whole_ticks,
)

_MISSING = "lightgrey"
_MAX_CLASSES = 10


@dataclass(eq=False, repr=False)
class ExplainedVarianceDisplay(Display):
    """Each component's share of the variance, and their running total.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skunsup.decomposition import PCA
    >>> from skunsup.plot import ExplainedVarianceDisplay
    >>> display = ExplainedVarianceDisplay.from_estimator(PCA().fit(load_digits().data))
    """

    ratios: np.ndarray

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Any = None) -> Self:
        """Plot a fitted `PCA` or `LinearDiscriminantAnalysis`."""
        return cls(fitted(model, "explained_variance_ratio_")).plot(ax)

    def _draw(self, ax: Any) -> None:
        edges = np.arange(len(self.ratios) + 1) + 0.5
        ax.stairs(self.ratios, edges, fill=True, label="each")
        ax.plot(
            edges[1:] - 0.5,
            self.ratios.cumsum(),
            "C1",
            marker="." if len(edges) < 100 else None,
            label="total",
        )
        ax.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.02))
        whole_ticks(ax.xaxis)
        ax.legend()


@dataclass(eq=False, repr=False)
class LoadingsDisplay(Display):
    """The columns with the largest loadings, grouped by their strongest component.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skunsup.decomposition import FactorAnalysis
    >>> from skunsup.plot import LoadingsDisplay
    >>> display = LoadingsDisplay.from_estimator(FactorAnalysis(3).fit(load_wine().data))
    """

    loadings: np.ndarray
    feature_names: list
    max_features: int = 25

    @classmethod
    def from_estimator(
        cls, model: Any, *, max_features: int = 25, max_components: int = 10, ax: Any = None
    ) -> Self:
        """Plot a fitted linear decomposition."""
        found = fitted(model, "loadings_", "x_loadings_", "mixing_", "scalings_", "components_")
        has_row_per_component = found is getattr(model, "components_", None)
        loadings = dense(found).T if has_row_per_component else found
        return cls(loadings[:, :max_components], names_of(model), max_features).plot(ax)

    def _draw(self, ax: Any) -> None:
        sizes = np.abs(self.loadings)
        shown = largest(sizes.max(axis=1), self.max_features)
        shown = shown[np.argsort(sizes[shown].argmax(axis=1), kind="stable")]
        image = ax.imshow(
            self.loadings[shown], cmap="RdBu_r", vmin=-sizes.max(), vmax=sizes.max(), aspect="auto"
        )
        label_rows(ax, [self.feature_names[at] for at in shown], len(sizes) - len(shown))
        ax.set_xticks(range(sizes.shape[1]), range(1, sizes.shape[1] + 1))
        ax.set_xlabel("Component")
        ax.figure.colorbar(image, ax=ax, label="Loading")


@dataclass(eq=False, repr=False)
class EmbeddingDisplay(Display):
    """The first two output columns of a transformer, coloured by classes or numbers.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skunsup.decomposition import PCA
    >>> from skunsup.plot import EmbeddingDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> display = EmbeddingDisplay.from_estimator(PCA(2).fit(X), X, y)
    """

    points: np.ndarray
    y: Any = None
    axis_names: Any = ("", "")

    @classmethod
    def from_estimator(cls, model: Any, X: Any, y: Any = None, *, ax: Any = None) -> Self:
        """Plot the rows of X as a fitted transformer or Pipeline maps them."""
        points = np.asarray(dense(model.transform(X)))[:, :2]
        if points.shape[1] < 2:
            raise ValueError("This plot needs two components; the transformer gives one.")
        if y is not None and len(y) != len(points):
            raise ValueError(f"y has {len(y)} values for the {len(points)} rows of X.")
        if y is not None and len(columns_of(y, "y")) != 1:
            raise ValueError(f"y must be one column; got the shape {np.shape(y)}.")
        try:
            names = model.get_feature_names_out()[:2]
        except AttributeError:
            names = ("", "")  # Some step, such as a FunctionTransformer, names no outputs.
        return cls(points, y, names).plot(ax)

    def _draw(self, ax: Any) -> None:
        style = {"s": np.clip(8_000 / len(self.points), 1, 20), "linewidth": 0}
        colours = columns_of(np.zeros(len(self.points)) if self.y is None else self.y, "y")[0]
        classes, codes = factorize(colours.values)
        is_known = ~is_missing(colours.values)
        if len(classes) - (not is_known.all()) > _MAX_CLASSES:
            if not is_known.all():
                ax.scatter(*self.points[~is_known].T, color=_MISSING, **style)
            dots = ax.scatter(*self.points.T, c=colours.as_floats(), **style)
            if not colours.is_label:
                ax.figure.colorbar(dots, ax=ax)
        else:
            dots = [
                ax.scatter(*self.points[codes == code].T, **style) for code in range(len(classes))
            ]
            if not is_known.all():
                dots[-1].set_color(_MISSING)
            if self.y is not None:
                place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
                legend = ax.legend(
                    dots, [" "] * len(dots), markerscale=(30 / style["s"]) ** 0.5, **place
                )
                for text, name in zip(legend.get_texts(), shortened(classes), strict=True):
                    text.set(text=name, **AS_TEXT)
        label_axes(ax, self.axis_names)
