"""The `evaluate` command as a function."""

import logging
from collections.abc import Mapping, Sequence
from json import dumps
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..evaluation.compare import Comparison, LabelMap, compare_predictions
from ..evaluation.report import render_evaluation_page
from ..evaluation.scores import compute_overall_scores, compute_scores
from ..execution.devices import load_for_tagging
from ..execution.loading import PipelineSource, get_pipeline_name, list_pipeline_files
from ..files import StrPath, validate_output_paths, write_file_atomically
from ..formats.languages import iter_sample_texts
from ..pipeline.lookup import get_entity_store, get_recognizers
from ..pipeline.seen_names import hash_name
from .language_check import check_language
from .sources import GoldSource, build_reader_options, list_source_files, read_gold

logger = logging.getLogger(__name__)


def evaluate(
    model: PipelineSource,
    source: GoldSource,
    *,
    json: StrPath | None = None,
    html: StrPath | None = None,
    map: Mapping[str, str | None] | None = None,
    gpu_id: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    tag_column: str | int | None = None,
    tag_names: str | Sequence[str] = (),
) -> dict[str, Any]:
    """Score a pipeline on annotated data.

    Args:
        model: A `Language`, a directory, or a pretrained model or package name.
        source: An annotation file, a directory of such files, or annotated Docs.
        json: The file to write the scores to, if any.
        html: The file to write an HTML report to, if any.
        map: Maps a predicted label to the gold's name for it, or to None to drop the
            label from both sides. If given, predictions whose mapped label is absent
            from the gold are not counted.
        gpu_id: A GPU index, or -1 for the CPU. By default, a pipeline with a
            transformer or ELMo encoder is loaded on GPU 0 if that is usable.
        format: The input format. By default it is detected.
        encoding: The input encoding. By default it is detected.
        text_column: The name or number of the column with the text or the tokens.
        tag_column: The name or number of the column with the tags or the spans.
        tag_names: The tag for each integer tag ID, such as `["O", "B-PER", "I-PER"]`.

    Returns:
        The scores, as written to `json`.

    Raises:
        CrfNerError: If `model` or `source` cannot be read, or an output path would
            overwrite an input.
    """
    options = build_reader_options(format, encoding, text_column, tag_column, tag_names)
    files, label_map = list_source_files(source), map or {}
    outputs = [Path(path) for path in (json, html) if path]
    validate_output_paths(files + list_pipeline_files(model), outputs)
    with load_for_tagging(model, gpu_id) as nlp:
        docs = read_gold(source, nlp, options).docs
        check_language(model, iter_sample_texts(docs))
        comparison, scores = _score_pipeline(nlp, docs, label_map)
    _log_label_mismatches(nlp, comparison, label_map)
    if json:
        with write_file_atomically(Path(json)) as file:
            file.write(dumps(scores, indent=2).encode())
    if html:
        source_name = str(source) if files else f"{len(docs):,} Docs"
        model_name = get_pipeline_name(model)
        page = render_evaluation_page(comparison, scores, model_name, source_name)
        with write_file_atomically(Path(html)) as file:
            file.write(page.encode(errors="replace"))
    return scores


def _score_pipeline(
    nlp: Language, docs: list[Doc], label_map: LabelMap
) -> tuple[Comparison, dict[str, Any]]:
    """Score by sentence, and also by document if any Doc has several sentences."""
    comparison = compare_predictions(nlp, docs, label_map=label_map)
    if (store := get_entity_store(nlp)) != store.restrict_to_gold(docs):
        logger.info("The gold has no nested entities, so only the outermost count.")
    seen_hashes = {key for pipe in get_recognizers(nlp) for key in pipe.seen_names}
    is_seen = (lambda entity: hash_name(entity) in seen_hashes) if seen_hashes else None
    scores = compute_scores(comparison, is_seen)
    if any(token.is_sent_start for doc in docs for token in doc[1:]):
        scores["documents"] = compute_overall_scores(
            compare_predictions(nlp, docs, by_sentence=False, label_map=label_map)
        )
    return comparison, scores


def _log_label_mismatches(
    nlp: Language, comparison: Comparison, label_map: LabelMap
) -> None:
    """Log the labels that only the pipeline or only the gold has."""
    pipeline_labels = {label for labels in nlp.pipe_labels.values() for label in labels}
    if not pipeline_labels:
        return
    gold_labels = {entity.label_ for entity in comparison.gold}
    mapped_labels = {new for old in pipeline_labels if (new := label_map.get(old, old))}
    renamed_labels = {old for old, new in label_map.items() if new}
    if missing := (gold_labels - mapped_labels) | (renamed_labels - pipeline_labels):
        logger.warning(f"the pipeline has no label {', '.join(sorted(missing))}.")
    if not (unannotated := ", ".join(sorted(mapped_labels - gold_labels))):
        return
    if label_map:
        logger.info(f"Not counted, since the gold has none: {unannotated}.")
    else:
        logger.warning(
            f"the gold has no {unannotated}, so each such prediction is a false "
            "positive. If the gold names its labels differently, map them as in "
            "`map={'PERSON': 'PER', 'GPE': 'LOC'}`."
        )
