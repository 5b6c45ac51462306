"""What you need to write a fast scorer or model family, or to declare a step column-wise."""

# `__all__` is public. The names imported as themselves serve the selectors, and may change with
# any release.

from skunsup._core.exports import publish
from skunsup.feature_selection._task.blocks import Blocks, Candidates as Candidates, Step
from skunsup.feature_selection._task.columnwise import ColumnwiseMixin
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._check import check_engine
from skunsup.feature_selection.scoring._engines.engine import (
    Engine as Engine,
    EngineChoice as EngineChoice,
    check_engine_choice as check_engine_choice,
)
from skunsup.feature_selection.scoring._engines.fitter import fit_and_score as fit_and_score
from skunsup.feature_selection.scoring._engines.inspection import Importances as Importances
from skunsup.feature_selection.scoring._engines.inspector import Inspector as Inspector
from skunsup.feature_selection.scoring._engines.least_squares_problem import (
    LeastSquaresProblem as LeastSquaresProblem,
)
from skunsup.feature_selection.scoring._family import Family, Predictions, Rows, Unsupported
from skunsup.feature_selection.scoring._leave_one_out.pooling import is_pooled as is_pooled
from skunsup.feature_selection.scoring._leave_one_out.reference import pooled_score as pooled_score
from skunsup.feature_selection.scoring._models.responses import from_decisions
from skunsup.feature_selection.scoring._scorer import (
    CrossValidatingScorer,
    HeldOut,
    Scorer,
    Scores,
)

__all__ = [
    "Blocks",
    "ColumnwiseMixin",
    "CrossValidatingScorer",
    "Family",
    "HeldOut",
    "Predictions",
    "Rows",
    "Scorer",
    "Scores",
    "Step",
    "Task",
    "Unsupported",
    "check_engine",
    "from_decisions",
]

publish(__name__)
