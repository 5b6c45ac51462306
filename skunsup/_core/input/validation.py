"""scikit-learn's checks of input, which swap the warning filters, made safe for threads."""

from sklearn import utils
from sklearn.utils import multiclass

from skunsup._core.execution.warning_filters import one_at_a_time

check_array = one_at_a_time(utils.check_array)
check_classification_targets = one_at_a_time(multiclass.check_classification_targets)
type_of_target = one_at_a_time(multiclass.type_of_target)
