import pytest
from spacy.util import dot_to_object

from spacy_crf_ner.auditing.fold_training import shorten_run
from spacy_crf_ner.training.builtin_configs import find_config
from spacy_crf_ner.training.initialize import read_config

RATE_KEY = "training.optimizer.learn_rate.rate"


def read_shortened_config(name, overrides):
    config = read_config(find_config(name), overrides)
    shorten_run(config, overrides)
    return config


@pytest.mark.parametrize("name", ["english", "multilingual"])
def test_pretrained_start_gets_a_shorter_run_and_a_higher_rate(name):
    original, shortened = (
        read_config(find_config(name)),
        read_shortened_config(name, {}),
    )
    plans = [config["initialize"]["after_init"] for config in (shortened, original)]
    for key in "epochs", "target_words", "min_steps":
        assert plans[0][key] < plans[1][key]
    assert dot_to_object(shortened, RATE_KEY) > dot_to_object(original, RATE_KEY)
    assert dot_to_object(read_shortened_config(name, {RATE_KEY: 0.5}), RATE_KEY) == 0.5


@pytest.mark.parametrize(
    "name, overrides",
    [
        ("bilstm", {}),
        ("transformer", {}),
        ("english", {"training.max_epochs": 9}),
        ("english", {"initialize.after_init.epochs": 9}),
    ],
)
def test_other_starts_and_explicit_run_lengths_are_unchanged(name, overrides):
    expected = read_config(find_config(name), overrides)
    assert read_shortened_config(name, overrides) == expected
