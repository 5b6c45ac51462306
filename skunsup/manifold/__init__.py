"""Maps of the data in few dimensions, which can also place new rows."""

from skunsup._core.exports import publish
from skunsup.manifold._tsne import TSNE

__all__ = ["TSNE"]

publish(__name__)
