"""Entropy, mutual information and divergence, with the codes and trees that they give."""

from skunsup._core.exports import publish
from skunsup.information._chow_liu import ChowLiuTree
from skunsup.information._column_scores import mutual_info_classif, mutual_info_regression
from skunsup.information._divergence import kl_divergence
from skunsup.information._huffman import HuffmanEncoder
from skunsup.information._measures import (
    conditional_entropy,
    conditional_mutual_information,
    entropy,
    joint_entropy,
    mutual_information,
)

__all__ = [
    "ChowLiuTree",
    "HuffmanEncoder",
    "conditional_entropy",
    "conditional_mutual_information",
    "entropy",
    "joint_entropy",
    "kl_divergence",
    "mutual_info_classif",
    "mutual_info_regression",
    "mutual_information",
]

publish(__name__)
