import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from alignlab.solvers.scenes.stages.classifier import KernelClassifier
from alignlab.solvers.scenes.stages.validation import calibrate, class_mean_accuracy, folds_of, ranks_in_class


def blobs(sizes, width=6):
    centres = np.random.default_rng(0).normal(size=(len(sizes), width))
    features, labels = make_blobs(sizes, centers=centres, cluster_std=1.5, random_state=0)
    return features.astype(np.float32), labels


def ranks(labels):
    return ranks_in_class(labels, [str(row) for row in range(len(labels))], seed=0)


def ridge_scores(features, labels, cost):
    with_bias = np.c_[features, np.ones(len(labels))]
    targets, weights = np.eye(3)[labels] - 1 / 3, compute_sample_weight("balanced", labels)
    return Ridge(1 / cost, fit_intercept=False).fit(with_bias, targets, weights).predict(with_bias)


def test_the_svm_is_scikit_learns():
    features, labels = blobs([30] * 3)
    ours = KernelClassifier("hinge", gamma=1.5, cost=10).fit(features, labels, ranks(labels))
    theirs = OneVsRestClassifier(SVC(C=10, gamma=1.5 / (2 * features.var(axis=0).sum()))).fit(features, labels)
    np.testing.assert_allclose(ours.scores(features + 1), theirs.decision_function(features + 1), atol=5e-3)


def test_least_squares_is_ridge_regression_with_balanced_classes():
    features, labels = blobs([10, 30, 50])
    ours = KernelClassifier("squared", cost=0.1).fit(features, labels, ranks(labels))
    np.testing.assert_allclose(ours.scores(features), ridge_scores(features, labels, 0.1), atol=1e-4)


def test_streamed_rows_count_as_fully_as_those_held():
    features, labels = blobs([100, 200, 50])
    more = np.array_split(features[30:], 7)
    ours = KernelClassifier("hinge", cost=0.1).fit(features[:30], labels[:30], ranks(labels[:30]), more, labels[30:])
    np.testing.assert_allclose(ours.scores(features), ridge_scores(features, labels, 0.1), atol=2e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_the_estimate_and_the_probabilities_predict_the_accuracy_on_new_rows(loss):
    features, labels = blobs([800] * 3)
    classifier = KernelClassifier(loss, [0.3, 3], [1, 10], 3).fit(features[:450], labels[:450], ranks(labels[:450]))
    probabilities = classifier.probabilities(features[450:])
    accuracy = balanced_accuracy_score(labels[450:], probabilities.argmax(axis=1))
    assert class_mean_accuracy(labels[450:], probabilities.argmax(axis=1)) == pytest.approx(accuracy)
    assert 0.5 < accuracy < 0.9
    assert classifier.estimate_ == pytest.approx(accuracy, abs=0.05)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_copies_of_an_image_do_not_lift_the_estimate():
    features = np.tile(np.random.default_rng(0).normal(size=(60, 200)).astype(np.float32), (3, 1))
    labels, digests = np.arange(180) % 2, [str(row % 60) for row in range(180)]
    assert KernelClassifier("squared").fit(features, labels, ranks(labels)).estimate_ > 0.9
    assert KernelClassifier("squared").fit(features, labels, ranks_in_class(labels, digests, 0)).estimate_ < 0.7


def test_every_fold_leaves_every_class_in_training():
    labels = np.repeat([0, 1, 2], [1, 2, 9])
    folds = folds_of(labels, ranks(labels), 5)
    assert all(set(labels[folds != fold]) == {0, 1, 2} for fold in range(5))
    assert (folds[1:] >= 0).all()


def test_a_few_right_answers_give_no_certainty():
    scores = np.eye(2)[[0, 0, 1, 1]]
    inverse_temperature, _ = calibrate(scores, np.array([0, 0, 1, 1]))
    assert softmax(inverse_temperature * scores[0])[0] == pytest.approx(5 / 6, abs=0.01)
