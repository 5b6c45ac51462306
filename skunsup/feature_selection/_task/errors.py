"""Reading the errors that the user's estimator, steps and scorer raise."""


def error_text(error: Exception) -> str:
    """The error's type and message, as they are quoted in a warning or a reason."""
    return f"{type(error).__name__}: {error}"


def is_parameter_error(error: Exception) -> bool:
    """Whether scikit-learn has refused a parameter, so that no subset would fit."""
    # Its class for that is private, and the only one of its errors that is both.
    return isinstance(error, ValueError) and isinstance(error, TypeError)
