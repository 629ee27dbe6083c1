"""What a user would write in place of each command: python commands_scripts.py FUNCTION ARGUMENT...

Each function imports only what it needs, since imports are much of a short script's time.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

K = 10
ARROW_PAYS_FROM = 500_000  # bytes


def read(file: str) -> Any:
    import pandas as pd

    return pd.read_csv(file, engine="pyarrow" if Path(file).stat().st_size > ARROW_PAYS_FROM else "c")


def encoder() -> Any:
    """Dense float32 rows and the brute-force search are scikit-learn's quickest way on these tables."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

    narrow = FunctionTransformer(narrowed)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype="float32")
    return make_column_transformer(
        (
            make_pipeline(SimpleImputer(), MinMaxScaler(), narrow),
            make_column_selector(dtype_include="number"),
        ),
        (one_hot, make_column_selector(dtype_exclude="number")),
    )


def narrowed(numbers: Any) -> Any:
    return numbers.astype("float32")


def classifier() -> Any:
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    return make_pipeline(encoder(), KNeighborsClassifier(K, algorithm="brute"))


def coded(frame: Any) -> Any:
    words = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: cells.factorize()[0] for name, cells in words.items()})


def write_predictions(model: Any, queries: Any, output: str) -> None:
    import pandas as pd

    chances = model.predict_proba(queries)
    answers = {"prediction": model.classes_[chances.argmax(axis=1)], "confidence": chances.max(axis=1)}
    pd.DataFrame(answers).to_csv(output)


def describe_by_pandas(file: str, output: str) -> None:
    frame = read(file)
    summary = frame.describe(include="all", percentiles=[]).T
    summary.assign(gaps=frame.isna().sum(), distinct=frame.nunique()).to_csv(output)


def describe_by_polars(file: str, output: str) -> None:
    import polars as pl

    def line(cells: pl.Series) -> dict[str, Any]:
        known = cells.drop_nulls()
        if cells.dtype.is_numeric():
            distinct, values = known.n_unique(), f"{known.min()} to {known.max()}"
        else:
            commonest = known.value_counts(sort=True).to_series()
            distinct, values = len(commonest), ", ".join(commonest[:4])
        return {"column": cells.name, "gaps": cells.null_count(), "distinct": distinct, "values": values}

    pl.DataFrame(map(line, pl.read_csv(file))).write_csv(output)


def neighbors(file: str, query_file: str, output: str) -> None:
    from sklearn.neighbors import NearestNeighbors

    frame, coder = read(file), encoder()
    search = NearestNeighbors(n_neighbors=K, algorithm="brute").fit(coder.fit_transform(frame))
    distances, rows = search.kneighbors(coder.transform(read(query_file)))
    frame.iloc[rows.ravel()].assign(distance=distances.ravel()).to_csv(output, index_label="row")


def neighbors_of_the_first(file: str, output: str) -> None:
    """For one row, Gower's formula is shorter than a pipeline, and spares importing scikit-learn."""
    frame = read(file)
    numbers, words = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    gaps = (numbers - numbers.iloc[0]).abs() / (numbers.max() - numbers.min())
    distances = (gaps.sum(axis=1) + (words != words.iloc[0]).sum(axis=1)) / frame.shape[1]
    nearest = distances[1:].nsmallest(K)
    frame.loc[nearest.index].assign(distance=nearest).to_csv(output, index_label="row")


def predict(file: str, target: str, query_file: str, output: str) -> None:
    frame = read(file)
    write_predictions(classifier().fit(frame.drop(columns=target), frame[target]), read(query_file), output)


def predict_by_boosting(file: str, target: str, query_file: str, output: str) -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame, queries = read(file), read(query_file)
    classes = frame.pop(target)
    categories = dict.fromkeys(frame.select_dtypes(exclude="number"), "category")
    model = HistGradientBoostingClassifier(random_state=0).fit(frame.astype(categories), classes)
    write_predictions(model, queries[frame.columns].astype(categories), output)


def fit(file: str, target: str, output: str) -> None:
    frame = read(file)
    classes = frame.pop(target)
    Path(output).write_bytes(pickle.dumps(classifier().fit(frame, classes), protocol=5))


def fit_for_adding(file: str, target: str, output: str) -> None:
    """Only a model that will be fitted again needs its table kept."""
    frame = read(file)
    classes = frame.pop(target)
    Path(output).write_bytes(pickle.dumps((classifier().fit(frame, classes), frame, classes), protocol=5))


def predict_from_model(model_file: str, query_file: str, output: str) -> None:
    write_predictions(pickle.loads(Path(model_file).read_bytes()), read(query_file), output)


def add(model_file: str, file: str, output: str) -> None:
    """scikit-learn's neighbours cannot be added to, so they are fitted again."""
    import pandas as pd

    model, frame, classes = pickle.loads(Path(model_file).read_bytes())
    more = read(file)
    classes, frame = pd.concat([classes, more.pop(classes.name)]), pd.concat([frame, more])
    Path(output).write_bytes(pickle.dumps((model.fit(frame, classes), frame, classes), protocol=5))


def evaluate(file: str, target: str, output: str) -> None:
    import pandas as pd
    from sklearn.metrics import accuracy_score, roc_auc_score
    from sklearn.model_selection import cross_val_predict

    frame = read(file)
    classes = frame.pop(target).factorize(sort=True)[0]
    chances = cross_val_predict(classifier(), frame, classes, method="predict_proba")
    scores = accuracy_score(classes, chances.argmax(axis=1)), roc_auc_score(classes, chances[:, 1])
    pd.Series(scores, ["accuracy", "auc"], name="value").to_csv(output, index_label="score")


def select(file: str, target: str, count: str, output: str) -> None:
    """A long table is sampled, as the command samples it."""
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.preprocessing import minmax_scale

    frame = read(file)
    frame = coded(frame.sample(min(len(frame), 20_000), random_state=0))
    values = frame.pop(target)
    model = KNeighborsRegressor(K, n_jobs=-1 if len(frame) > 1000 else None)
    split = [(range(held := min(2000, len(frame) // 5), len(frame)), range(held))]
    selector = SequentialFeatureSelector(model, n_features_to_select=int(count), cv=split)
    frame.columns[selector.fit(minmax_scale(frame), values).support_].to_series(name="added").to_csv(output)


def distances(file: str, query_file: str, output: str) -> None:
    import numpy as np
    import pandas as pd
    from scipy.spatial.distance import cdist

    frame = read(file)
    both, numbers = pd.concat([frame, read(query_file)]), frame.select_dtypes("number")
    scaled = (both[numbers.columns] / (numbers.max() - numbers.min())).to_numpy()
    codes, count = coded(both.drop(columns=numbers.columns)).to_numpy(float), len(frame)
    total = cdist(scaled[count:], scaled[:count], "cityblock")
    total += codes.shape[1] * cdist(codes[count:], codes[:count], "hamming")
    np.save(output, total / frame.shape[1])


def impute(file: str, query_file: str, output: str) -> None:
    """scikit-learn's imputer takes numbers only, which is where these gaps are."""
    from sklearn.impute import KNNImputer
    from sklearn.preprocessing import MinMaxScaler

    frame, scaler = read(file), MinMaxScaler()
    queries = frame if query_file == file else read(query_file)
    names = frame.select_dtypes("number").columns
    imputer = KNNImputer().fit(scaler.fit_transform(frame[names]))
    queries[names] = scaler.inverse_transform(imputer.transform(scaler.transform(queries[names])))
    queries.to_csv(output, index=False)


def recommend(file: str, output: str) -> None:
    import numpy as np
    import pandas as pd
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    frame = read(file)
    (rows, users), (columns, items) = frame["user"].factorize(), frame["item"].factorize()
    likes, model = csr_matrix((np.ones(len(frame)), (rows, columns))), CosineRecommender()
    model.fit(likes, show_progress=False)
    best, scores = model.recommend(np.arange(len(users)), likes, N=K)
    lists = {"user": users.repeat(K), "item": items[best.ravel()], "score": scores.ravel()}
    pd.DataFrame(lists).to_csv(output, index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
