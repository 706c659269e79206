import numpy as np
import torch

import linkprob as lp
from linkprob.completion import communities
from linkprob.data import simulate

CPU = torch.device("cpu")


def test_dot_products_estimate_the_walks_kernel():
    chain = [[index, index + 1] for index in range(29)]
    links = lp.LinkSet([*chain, [30, 31], [32], [0]])
    incidence = lp.LinkSet(chain).to_scipy(float).toarray()
    counts = incidence.sum(0)
    transitions = (incidence / counts).T @ (incidence / 2)
    kernel = np.zeros((33, 33))
    walk = np.linalg.matrix_power(transitions, 2 * communities.STEP_COUNT)
    kernel[:30, :30] = (walk / counts - 1 / counts.sum()) * (counts.sum() + 2)
    norms = np.sqrt(kernel.diagonal() + communities.SHRINKAGE)
    vectors = communities.compute_community_vectors(links, CPU)
    np.testing.assert_allclose(vectors @ vectors.T, kernel / np.outer(norms, norms), atol=0.2)


def test_links_without_communities_have_no_vector():
    assert communities.compute_community_vectors(simulate.simlink(300).links, CPU).abs().max() < 1e-3


def test_a_distant_member_is_less_plausible_than_a_near_one():
    model = lp.create("counting").fit(lp.LinkSet([[index, index + 1] for index in range(60)]))
    near_score, distant_score = model.score_links([[10, 13], [10, 50]])
    assert near_score > distant_score + 1
