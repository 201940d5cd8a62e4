from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from spacy_crf_ner.crf import LinearChainDistribution
from spacy_crf_ner.crf import chain as chain_module
from spacy_crf_ner.crf import transitions as transitions_module
from spacy_crf_ner.crf.schemes import TagSet
from spacy_crf_ner.crf.transitions import PRUNING_TOLERANCE, Transitions

CASES = list(product(range(25), [1.0, 100.0, 1000.0]))


def make_random_chain(seed, scale):
    """Return a random distribution and tag mask that leave at least one legal path."""
    rng = np.random.default_rng(seed)
    tag_count, lengths = rng.integers(1, 5), rng.integers(0, 6, 3)
    offsets = np.append(0, lengths.cumsum())
    emissions = rng.uniform(-scale, scale, (offsets[-1], tag_count))
    transitions = rng.uniform(-scale, scale, (tag_count + 1, tag_count + 1))
    legal = rng.random(transitions.shape) < 0.7
    allowed = rng.random(emissions.shape) < 0.6
    legal_tags = rng.integers(0, tag_count, len(emissions))
    allowed[np.arange(len(legal_tags)), legal_tags] = True
    for path in np.split(legal_tags, offsets[1:-1]):
        legal[[-1, *path], [*path, -1]] = True
    transitions[~legal] = -np.inf
    return LinearChainDistribution(emissions, offsets, transitions), allowed


def iter_path_scores(chain):
    """Yield each sequence's offset, and a dict of its legal paths and their scores."""
    tags = range(chain.emissions.shape[1])
    for start, end in pairwise(chain.offsets):
        scores = {(): 0.0} if start == end else {}
        for path in product(tags, repeat=end - start) if end > start else ():
            score = chain.emissions[range(start, end), path].sum()
            score += chain.transitions.scores[[-1, *path], [*path, -1]].sum()
            if score > -np.inf:
                scores[path] = score
        yield start, scores


def enumerate_statistics(chain):
    """Return the log-partitions, marginals and transition counts by brute force."""
    log_partition = []
    marginals = np.zeros(chain.emissions.shape)
    counts = np.zeros(chain.transitions.scores.shape)
    for start, scores in iter_path_scores(chain):
        log_partition.append(logsumexp(list(scores.values())))
        for path, score in scores.items():
            if path:
                probability = np.exp(score - log_partition[-1])
                marginals[range(start, start + len(path)), path] += probability
                np.add.at(counts, ([-1, *path], [*path, -1]), probability)
    return np.array(log_partition), marginals, counts


@pytest.mark.parametrize("seed, scale", CASES)
def test_partition_marginals_loss_and_gradient_equal_enumeration(seed, scale):
    chain, allowed = make_random_chain(seed, scale)
    gold = chain.constrain(allowed)
    statistics, gold_statistics = map(enumerate_statistics, (chain, gold))
    for actual, expected in (chain, statistics), (gold, gold_statistics):
        np.testing.assert_allclose(actual.log_partition, expected[0], atol=1e-9)
        np.testing.assert_allclose(actual.marginals, expected[1], atol=1e-9)
    outputs = chain.compute_loss(gold), *chain.compute_loss_gradient(gold)
    for actual, unconstrained, constrained in zip(
        outputs, statistics, gold_statistics, strict=True
    ):
        np.testing.assert_allclose(actual, unconstrained - constrained, atol=1e-8)


@pytest.mark.parametrize("seed, scale", CASES)
def test_viterbi_and_nbest_paths_equal_enumeration(seed, scale):
    unconstrained, allowed = make_random_chain(seed, scale)
    for chain in unconstrained, unconstrained.constrain(allowed):
        viterbi_tags = chain.viterbi_decode()
        for start, scores in iter_path_scores(chain):
            ranked_paths = sorted(scores, key=scores.get, reverse=True)
            length = len(ranked_paths[0])
            assert tuple(viterbi_tags[start : start + length]) == ranked_paths[0]
            emissions = chain.emissions[start : start + length]
            nbest = LinearChainDistribution(
                emissions, np.array([0, length]), chain.transitions
            ).decode_nbest(12)
            log_partition = logsumexp(list(scores.values()))
            assert {tuple(path) for _, path in nbest} == set(ranked_paths[:12])
            for probability, path in nbest:
                expected = np.exp(scores[tuple(path)] - log_partition)
                assert probability == pytest.approx(expected)


@pytest.mark.parametrize("scheme", ["BILUO", "BIO"])
@pytest.mark.parametrize("scale", [1.0, 300.0])
def test_tied_transitions_equal_their_dense_matrix(scheme, scale):
    tags, rng = TagSet(scheme, list("abcdefghijk")), np.random.default_rng(0)
    emissions = scale * rng.normal(size=(12, len(tags)))
    offsets = np.array([0, 1, 1, 12])
    scores = np.where(tags.legal, rng.normal(size=tags.legal.shape), -np.inf)
    allowed = (rng.random(emissions.shape) < 0.5) | (np.arange(len(tags)) == 0)

    def build_tied_chain(scores):
        transitions = Transitions(scores, is_tied=True)
        return LinearChainDistribution(emissions, offsets, transitions)

    tied = build_tied_chain(scores)
    dense_scores = tied.transitions.scores
    dense = LinearChainDistribution(emissions, offsets, dense_scores)
    a, b = tags.span_tags[:2, 0]
    expected_score = scores[a, 0] + scores[0, b] - scores[0, 0]
    assert dense_scores[a, b] == pytest.approx(expected_score)
    assert (np.isfinite(dense_scores) == tags.legal).all()
    assert (tied.viterbi_decode() == dense.viterbi_decode()).all()
    np.testing.assert_allclose(tied.log_partition, dense.log_partition)
    np.testing.assert_allclose(tied.marginals, dense.marginals, atol=1e-9)
    perturbation = 1e-5 * rng.normal(size=scores.shape)
    loss_plus, loss_minus = (
        chain.compute_loss(chain.constrain(allowed)).sum()
        for chain in map(build_tied_chain, scores + [perturbation, -perturbation])
    )
    gradient = tied.compute_loss_gradient(tied.constrain(allowed))[1]
    central_difference = (loss_plus - loss_minus) / 2
    assert (gradient * perturbation).sum() == pytest.approx(
        central_difference, rel=1e-4
    )


def test_path_whose_relative_weight_underflows_is_counted():
    # Only self-transitions are legal. Tag 1 scores 200 less than tag 0 per token, but
    # one token makes tag 0 impossible.
    emissions = np.tile([100.0, -100.0], (50, 1))
    transitions = np.array([[0, -np.inf, 0], [-np.inf, 0, 0], [0, 0, 0]])
    unconstrained = LinearChainDistribution(emissions, np.array([0, 50]), transitions)
    for decisive_position in 0, -1:
        allowed = np.ones((50, 2), bool)
        allowed[decisive_position, 0] = False
        chain = unconstrained.constrain(allowed)
        assert chain.log_partition[0] == pytest.approx(-5000)
        np.testing.assert_allclose(chain.marginals[:, 1], 1)


@pytest.mark.parametrize("scale", [1.0, 100.0])
def test_100_000_tokens_equal_reference_recursions(scale):
    rng = np.random.default_rng(0)
    emissions = rng.uniform(-scale, scale, (100_000, 4)).astype(np.float32)
    transitions = rng.uniform(-scale, scale, (5, 5))
    offsets = np.array([0, len(emissions)])
    chain = LinearChainDistribution(emissions, offsets, transitions)
    inner = transitions[:-1, :-1]
    alpha, beta = np.empty(emissions.shape), np.empty(emissions.shape)
    alpha[0] = viterbi_scores = transitions[-1, :-1] + emissions[0]
    beta[-1] = transitions[:-1, -1]
    for t in range(1, len(emissions)):
        alpha[t] = np.logaddexp.reduce(alpha[t - 1, :, None] + inner) + emissions[t]
        beta[-t - 1] = np.logaddexp.reduce(inner + emissions[-t] + beta[-t], axis=1)
        viterbi_scores = (viterbi_scores[:, None] + inner).max(axis=0) + emissions[t]
    log_partition = logsumexp(alpha[-1] + beta[-1])
    assert chain.log_partition[0] == pytest.approx(log_partition, rel=1e-8)
    expected_marginals = np.exp(alpha + beta - log_partition)
    np.testing.assert_allclose(chain.marginals, expected_marginals, atol=1e-4)
    gold = chain.constrain(np.eye(4, dtype=bool)[chain.viterbi_decode()])
    best_score = (viterbi_scores + beta[-1]).max()
    assert gold.log_partition[0] == pytest.approx(best_score, rel=1e-8)
    gradients = chain.compute_loss_gradient(gold)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@pytest.mark.parametrize("scheme", ["BILUO", "BIO"])
@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_revised_path_equals_decoding_from_scratch(seed, is_tied, scheme):
    rng, tags = np.random.default_rng(seed), TagSet(scheme, ["A", "B", "C"])
    offsets = np.array([0, 1, 1, 150, 300])
    scores = np.where(tags.legal, rng.normal(size=tags.legal.shape), -np.inf)
    transitions = Transitions(scores, is_tied)
    emissions = rng.normal(size=(300, len(tags))).astype(np.float32)
    # Preset entities forbid O, whose score is the reference for convergence.
    emissions[rng.random(300) < 0.1, 0] = -np.inf
    original_path = LinearChainDistribution(
        emissions, offsets, transitions
    ).viterbi_decode()

    def add_noise(path, is_changed):
        assert path.tolist() == original_path.tolist()
        is_changed[:] = rng.random(300) < 0.1
        emissions[is_changed] += rng.normal(0, 3, (is_changed.sum(), len(tags)))

    chain = LinearChainDistribution(emissions, offsets, transitions)
    chain.revise_emissions(add_noise)
    expected = LinearChainDistribution(emissions, offsets, transitions).viterbi_decode()
    assert (
        chain.viterbi_decode().tolist() == expected.tolist() != original_path.tolist()
    )


@pytest.mark.parametrize("seed, scale", CASES)
def test_pruning_keeps_viterbi_score_of_any_matrix(seed, scale, monkeypatch):
    monkeypatch.setattr(transitions_module, "MIN_PRUNED_TAG_COUNT", 0)
    chain, allowed = make_random_chain(seed, scale)
    chain = chain.constrain(allowed)
    path = chain.viterbi_decode().tolist()
    for start, scores in iter_path_scores(chain):
        expected = max(scores, key=scores.get)
        assert tuple(path[start : start + len(expected)]) == expected


@pytest.mark.parametrize("scheme", ["BILUO", "BIO"])
def test_pruning_error_is_bounded_in_a_long_sequence(scheme, monkeypatch):
    rng, tags = np.random.default_rng(0), TagSet(scheme, list(map(str, range(66))))
    scores = np.where(tags.legal, rng.normal(size=tags.legal.shape), -np.inf)
    emissions = rng.normal(0, 3, (3000, len(tags))).astype(np.float32)
    emissions[:, 0] += rng.choice([-np.inf, 0, 20], 3000, p=[0.02, 0.18, 0.8])
    offsets = np.array([0, 1, 3000])
    transitions = Transitions(scores, allow_approximation=True)
    pruned = LinearChainDistribution(emissions, offsets, transitions)
    monkeypatch.setattr(transitions_module, "MIN_PRUNED_TAG_COUNT", len(tags) + 1)
    exact = LinearChainDistribution(emissions, offsets, scores)
    assert len(transitions.weights.forward.dense_rows) == len(tags)
    assert pruned.viterbi_decode().tolist() == exact.viterbi_decode().tolist()
    tolerance = len(tags) * PRUNING_TOLERANCE
    np.testing.assert_allclose(pruned.marginals, exact.marginals, rtol=tolerance)


@pytest.mark.parametrize("group_elements", [1, 50, 200])
def test_results_do_not_depend_on_the_group_size(group_elements, monkeypatch):
    rng, tags = np.random.default_rng(0), TagSet("BILUO", ["A", "B"])
    scores = np.where(tags.legal, rng.normal(size=tags.legal.shape), -np.inf)
    emissions = rng.normal(size=(100, len(tags))).astype(np.float32)
    offsets = np.array([0, 0, 3, 4, 4, 60, 70, 71, 100, 100])

    def decode_and_score():
        chain = LinearChainDistribution(emissions, offsets, scores)
        spans = tags.decode_spans(path := chain.viterbi_decode())
        starts, ends, labels = spans.select(np.arange(len(spans.starts))[::-1])
        probabilities = chain.compute_span_marginals(
            starts, ends, tags.span_tags[labels]
        )
        return path.tolist(), probabilities.tolist()

    expected = decode_and_score()
    monkeypatch.setattr(chain_module, "_GROUP_ELEMENTS", group_elements)
    assert decode_and_score() == expected
