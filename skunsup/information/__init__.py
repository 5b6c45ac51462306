"""Information theory."""

__all__: list[str] = []
