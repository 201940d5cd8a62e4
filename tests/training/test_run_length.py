import pytest
import spacy
from helpers import CONFIG, get_entities, make_example
from spacy.training.initialize import init_nlp


def get_planned_settings(corpus, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    paths = dict.fromkeys(["paths.train", "paths.dev"], str(corpus["train"]))
    config = spacy.util.load_config(CONFIG, overrides={**paths, **overrides})
    return init_nlp(config).config.interpolate()["training"]


@pytest.mark.parametrize(
    "overrides, steps",
    [
        ({}, 1000),
        ({"training__max_steps": 7}, 7),
        ({"training__max_steps": 30, "training__eval_frequency": 200}, 30),
        ({"training__max_steps": 251, "training__eval_frequency": 100}, 249),
        ({"training__max_epochs": 1}, 12),
        (
            {"initialize__after_init__epochs": 2000, "training__batcher__words": 1161},
            2000,
        ),
        ({"training__max_epochs": -1, "training__max_steps": 50}, 50),
    ],
)
def test_plan_aligns_last_step_with_evaluation_and_decay(corpus, overrides, steps):
    training = get_planned_settings(corpus, **overrides)
    assert training["max_steps"] == steps
    assert steps % training["eval_frequency"] == 0 >= training["max_epochs"]
    assert training["optimizer"]["learn_rate"]["total_steps"] == steps
    assert training["patience"] > 0


@pytest.mark.parametrize(
    "epochs, target_words, steps",
    [
        ([20, 40], 0, 20),
        ([20, 40], 30 * 1161, 30),
        ([20, 40], 10**6, 40),
        (5, 10**6, 5),
    ],
)
def test_target_words_selects_the_epochs_within_their_range(
    corpus, epochs, target_words, steps
):
    training = get_planned_settings(
        corpus,
        initialize__after_init__epochs=epochs,
        initialize__after_init__target_words=target_words,
        initialize__after_init__min_steps=1,
        training__batcher__words=1161,
    )
    assert training["max_steps"] == steps


def test_plan_rejects_component_unsupported_by_batcher(corpus):
    config = spacy.util.load_config(
        CONFIG, overrides={"paths.train": str(corpus["train"])}
    )
    config["paths"]["dev"] = config["paths"]["train"]
    config["nlp"]["pipeline"].append("senter")
    config["components"]["senter"] = {"factory": "senter"}
    with pytest.raises(ValueError, match="'senter' would learn nothing"):
        init_nlp(config)


def test_batch_size_increases_to_satisfy_max_steps(corpus):
    training = get_planned_settings(corpus, initialize__after_init__epochs=100_000)
    assert (training["max_steps"], training["batcher"]["words"]) == (6000, 4000)


def test_saved_pipeline_has_unplanned_config_and_resumes_training(nlp):
    assert nlp.config["training"]["patience"] == 0
    optimizer = nlp.resume_training()
    assert optimizer.learn_rate == pytest.approx(0.012 / 5)
    examples = [make_example(nlp, "See you on Tuesday", "O O O B-DAY")]
    for _ in range(100):
        nlp.update(examples, sgd=optimizer)
    assert get_entities(nlp("See you on Tuesday")) == [("Tuesday", "DAY")]
