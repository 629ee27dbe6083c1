"""What `nearkin predict -k` replaces: python predict_script.py KNOWN QUERIES TARGET K ENGINE OUTPUT."""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder


def main(known_file: str, query_file: str, target: str, k: str, engine: str, output: str) -> None:
    known, queries = (pd.read_csv(file, engine=engine) for file in (known_file, query_file))
    features = known.drop(columns=["id", target])
    numbers = features.select_dtypes("number").columns
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), MinMaxScaler()), numbers),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32),
            features.columns.difference(numbers),
        ),
    )
    # Dense rows and the brute-force search are scikit-learn's quickest way here.
    model = KNeighborsClassifier(int(k), algorithm="brute")
    chances = model.fit(encoder.fit_transform(features), known[target]).predict_proba(
        encoder.transform(queries)
    )
    answers = {"prediction": model.classes_[chances.argmax(axis=1)], "confidence": chances.max(axis=1)}
    queries[["id"]].assign(**answers).to_csv(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
