"""Builds a component's network for its training data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from spacy.language import Language
from spacy.training import Example, validate_get_examples

from ..garbage_collection import pause_garbage_collection
from ..layers.gazetteer import add_gazetteer_labels
from ..layers.tagger import get_head_shim, update_vocabulary
from .gold_summary import summarize_gold
from .nested import decide_nesting, has_spancat
from .output_transfer import derive_output_weights, write_output_weights
from .pretrained import load_pretrained_weights
from .requirements import add_layer_requirements

if TYPE_CHECKING:
    from .component import CrfEntityRecognizer


# The size of the corpus with which each pipeline was initialized. It saves the run's
# plan from reading that corpus again.
initial_token_counts: WeakKeyDictionary[Language, int] = WeakKeyDictionary()


@pause_garbage_collection()
def read_examples(get_examples: Callable[[], Iterable[Example]]) -> list[Example]:
    """Return the examples after spaCy's validation, reading them only once."""
    examples = list(get_examples()) if callable(get_examples) else []
    validate_get_examples(
        (lambda: examples) if examples else get_examples,
        "CrfEntityRecognizer.initialize",
    )
    return examples


@pause_garbage_collection()
def initialize_component(
    pipe: CrfEntityRecognizer,
    examples: Sequence[Example],
    nlp: Language | None,
    labels: Sequence[str],
    pretrained: str | None,
    output_transfer: float,
    names: Mapping[str, Sequence[str]],
) -> None:
    """Implement `CrfEntityRecognizer.initialize`, which lists the arguments."""
    gold = [example.reference for example in examples]
    decision = decide_nesting(
        pipe.nested, pipe.spans_key, gold, has_spancat=has_spancat(nlp, pipe.spans_key)
    )
    decision.log_reason()
    summary = summarize_gold(examples, pipe.name, decision.store)
    pipe.reset_layout(
        list(dict.fromkeys([*pipe.labels, *labels, *summary.labels])),
        max(summary.levels, 2 if decision.store.is_nested else 1),
    )
    pipe.cfg["seen_names"] = summary.name_hashes
    pipe.teacher = None

    docs = [example.predicted for example in examples]
    if pretrained:
        config = nlp.get_pipe_config(pipe.name)["model"] if nlp else {}
        source_tags = load_pretrained_weights(pretrained, pipe.model, config)
        weights = None
        if output_transfer and summary.labels:
            weights = derive_output_weights(
                pipe.model,
                source_tags,
                pipe.tags,
                examples,
                decision.store,
                output_transfer,
            )
        get_head_shim(pipe.model).module.reset_output(pipe.layout.width)
        if weights:
            write_output_weights(pipe.model, weights)
        update_vocabulary(pipe.model, docs)
    else:
        pipe.model.initialize(X=docs, Y=pipe.layout.width)
    add_gazetteer_labels(pipe.model, names)
    if nlp is not None:
        add_layer_requirements(nlp, pipe.model)
        initial_token_counts[nlp] = sum(map(len, docs))
