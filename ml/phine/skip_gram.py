"""The skip-gram loss with negative sampling (PHINE's equations 2 and 3), by which embeddings learn the graph.

A node v_i should predict the nodes v_c that share a pattern instance with it, its contexts. With u_i the embedding of
v_i, and w_c the row of v_c in the context table, equation 2 asks for a softmax over all nodes:

    J2 = -sum over pairs of log(exp(w_c . u_i) / sum over all nodes c' of exp(w_c' . u_i))

That is too costly to compute. Equation 3 takes its place, and only tells the true context from a few random nodes.
"""

from torch import Tensor
from torch.nn import functional

from ml.phine.kernels.lookups import row_products


def skip_gram_loss(centres: Tensor, contexts: Tensor, candidates: Tensor, weight: Tensor) -> Tensor:
    """Return equation 3, the cross entropy of telling each centre's true context from its negatives.

    It is the mean over the pairs of

        -log sigmoid(w_c . u_i) - sum over the negatives n of log sigmoid(-w_n . u_i)

    Args:
        centres: [pairs, size], the embeddings u_i.
        contexts: [nodes, size], the vectors w of all the candidates.
        candidates: [pairs, 1 + negatives], rows of `contexts`, with the true context first.
        weight: [pairs], 1 for a pair that counts and 0 for one that does not.
    """
    scores = row_products(centres, contexts, candidates)
    losses = functional.softplus(scores).sum(dim=1) - scores[:, 0]  # -log sigmoid(x) is softplus(x) - x
    return (losses * weight).sum() / weight.sum().clamp(min=1)
