"""The closed forms, one in each module. The first that accepts a task serves it."""

from skunsup.feature_selection.scoring._leave_one_out.forms.discrete_bayes import (
    LeftOutDiscreteBayes,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.form import ClosedForm
from skunsup.feature_selection.scoring._leave_one_out.forms.gaussian_bayes import (
    LeftOutGaussianBayes,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.lda import LeftOutDiscriminant
from skunsup.feature_selection.scoring._leave_one_out.forms.least_squares import LeftOutLeastSquares
from skunsup.feature_selection.scoring._leave_one_out.forms.neighbors import LeftOutNeighbors
from skunsup.feature_selection.scoring._leave_one_out.forms.scaled_ridge import LeftOutScaledRidge

CLOSED_FORMS: list[type[ClosedForm]] = [
    LeftOutLeastSquares,
    LeftOutScaledRidge,
    LeftOutGaussianBayes,
    LeftOutDiscreteBayes,
    LeftOutDiscriminant,
    LeftOutNeighbors,
]
