"""Auto-encoders, with no deep-learning framework."""

from skunsup._core.exports import publish
from skunsup.neural_network._autoencoder import Autoencoder
from skunsup.neural_network._denoising import DenoisingAutoencoder

__all__ = ["Autoencoder", "DenoisingAutoencoder"]

publish(__name__)
