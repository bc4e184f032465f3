"""The `embeddings` measure: how far a subject's word embeddings cluster by class."""

from functools import partial

import numpy as np
import pandas as pd
lazy from sklearn.metrics.pairwise import cosine_distances

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.analysis.measure_result import FigureSpec, MeasureResult, SubjectValues
from wuglab.analysis.measures.recordings import build_recording_query, iterate_last_recordings, select_items
from wuglab.analysis.plotting.figures import WordEmbeddings, plot_embeddings
from wuglab.protocols.models.measures import Embeddings

PERMUTATION_COUNT = 999


def compute_silhouettes(distances: np.ndarray, class_codes: np.ndarray) -> np.ndarray:
    """Return the mean silhouette under each labelling: scikit-learn's `silhouette_score`, vectorised over labellings.

    Args:
        distances: Pairwise distances, shape (word_count, word_count).
        class_codes: Class indices from 0, shape (labelling_count, word_count).

    Returns:
        Shape (labelling_count,).
    """
    membership = np.eye(class_codes.max() + 1)[class_codes]
    class_sizes = membership.sum(axis=1, keepdims=True)
    distance_sums = distances @ membership
    peer_counts = (membership * (class_sizes - 1)).sum(axis=2)
    within_distance = (distance_sums * membership).sum(axis=2) / np.maximum(peer_counts, 1)
    nearest_distance = np.where(membership > 0, np.inf, distance_sums / class_sizes).min(axis=2)
    scale = np.maximum(np.maximum(within_distance, nearest_distance), 1e-12)
    return np.where(peer_counts > 0, (nearest_distance - within_distance) / scale, 0).mean(axis=1)


def _get_word_classes(history: SubjectHistory, measure: Embeddings) -> pd.Series:
    """Return the class of each word, indexed by word. A word that occurs in two classes is omitted."""
    items = select_items(history, ["instruction", measure.word, measure.classes], {})
    words = pd.DataFrame({"word": items[measure.word].fillna(items["instruction"]), "class": items[measure.classes]})
    return words.dropna().drop_duplicates().drop_duplicates("word", keep=False).set_index("word")["class"]


def _run_permutation_test(embeddings: WordEmbeddings) -> dict[str, float]:
    class_codes = pd.factorize(embeddings.classes)[0]
    permutations = np.random.default_rng(0).permuted(np.tile(class_codes, (PERMUTATION_COUNT, 1)), axis=1)
    distances = cosine_distances(embeddings.vectors)
    observed = compute_silhouettes(distances, class_codes[None])[0]
    null_distribution = compute_silhouettes(distances, permutations)
    return {
        "silhouette": observed,
        "shuffled": null_distribution.mean(),
        "p": (1 + np.sum(null_distribution >= observed - 1e-12)) / (1 + PERMUTATION_COUNT),
        "value": observed - null_distribution.mean(),
    }


def compute_embedding_clustering(log: StudyLog, measure: Embeddings) -> MeasureResult:
    """Return each subject's cosine silhouette by class, minus its mean under permutations of the classes."""
    rows = []
    plotted_embeddings: dict[str, WordEmbeddings] = {}
    for recording in iterate_last_recordings(log, measure):
        subject = recording.history.subject
        vectors = recording.get_vectors("embeddings")
        classes = _get_word_classes(recording.history, measure)
        classes = classes[classes.index.isin(vectors.index)]
        row = {"subject": subject, **recording.cell, "words": len(classes), "chance": 0.0}
        if not 1 < classes.nunique() < len(classes):
            rows.append(row | {"note": "needs two classes, and a class of two words"})
            continue
        embeddings = WordEmbeddings(subject, vectors.loc[classes.index].to_numpy(), classes)
        rows.append(row | _run_permutation_test(embeddings))
        # The figure shows the last cell of each condition's first subject.
        condition = log.subject_conditions[subject]
        if plotted_embeddings.get(condition, embeddings).subject == subject:
            plotted_embeddings[condition] = embeddings
    keys = ["subject", *measure.by]
    table = pd.DataFrame(rows, columns=[*keys, "words", "silhouette", "shuffled", "p", "value", "chance", "note"])
    values = SubjectValues(table[[*keys, "value", "chance", "note"]], "Silhouette above shuffled", measure.by)
    figure = FigureSpec(
        "t-SNE of the word embeddings of each condition's first subject. The test is on the embeddings themselves.",
        partial(plot_embeddings, plotted_embeddings),
    )
    return MeasureResult(
        parts={"value": values},
        method_text=(
            f"Clustering by {measure.classes} was the mean silhouette of a subject's word embeddings under cosine "
            f"distance, less its mean over {PERMUTATION_COUNT} shuffles of the classes. "
            "t-SNE was used only to draw them."
        ),
        sql=build_recording_query(log, measure, ["embeddings"]),
        tables={"Permutation test for each subject": table[[*keys, "words", "silhouette", "shuffled", "p"]]},
        figures=[figure] if plotted_embeddings else [],
    )
