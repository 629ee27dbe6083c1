"""The recommender's formulas on dense float64 matrices, which have NaN where there is no rating."""

import numpy as np
import pandas as pd


def random_ratings(users, items, each, seed=0):
    """Long-tailed and shuffled, with many equal times. Every user and item from 0 up has a rating."""
    rng = np.random.default_rng(seed)
    appeal = 1 / (np.arange(items) + 3)
    counts = 1 + rng.geometric(1 / each, users)
    pairs = {
        "user": np.r_[np.repeat(np.arange(users), counts), rng.integers(0, users, items)],
        "item": np.r_[rng.choice(items, counts.sum(), p=appeal / appeal.sum()), np.arange(items)],
    }
    frame = pd.DataFrame(pairs).drop_duplicates().sample(frac=1, random_state=seed)
    return frame.assign(rating=rng.integers(1, 6, len(frame)), time=rng.integers(0, 30, len(frame)))


def dense(frame, column):
    return frame.pivot(index="user", columns="item", values=column).to_numpy(float)


def cosines(strengths, counted=True):
    vectors = strengths * counted / ((strengths > 0).sum(axis=1, keepdims=True) + 10) ** 0.25
    vectors /= np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    return (vectors.T @ vectors) * (1 - np.eye(vectors.shape[1]))


def faded(weights, times):
    """Each weight, by how many of its user's other weights are later."""
    for row, when in zip(weights := weights.astype(float), times, strict=True):
        held = np.flatnonzero(row)
        row[held] *= 10 / (10 + (when[held] > when[held, None]).sum(axis=1))
    return weights


def predictions(stars, times):
    is_rated = stars == stars
    mean, spread = np.nanmean(stars), np.nanstd(stars)
    values, of_user = (stars - mean) / spread, np.zeros((len(stars), 1))
    for _ in range(10):
        of_item = np.nansum(values - of_user, axis=0) / (is_rated.sum(axis=0) + 4)
        of_user = (np.nansum(values - of_item, axis=1) / (is_rated.sum(axis=1) + 4))[:, None]
    surprises = np.nan_to_num(values - of_user - of_item)
    vectors = surprises / np.sqrt((surprises**2).sum(axis=0) + 2)
    alike = np.maximum(vectors.T @ vectors, 0) * (1 - np.eye(stars.shape[1]))
    weights = faded(is_rated, times)
    changes = (weights * surprises) @ alike / (weights @ alike + 0.2)
    return np.clip(mean + spread * (of_user + of_item + changes), np.nanmin(stars), np.nanmax(stars))
