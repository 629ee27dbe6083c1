import pytest

from nearkin.learning.models import Examples, fit_model, of_examples
from nearkin.tables import as_table


@pytest.mark.parametrize(
    ("known", "added", "classes"),
    [
        (["No", "Yes"], ["yes", "NO"], ["No", "Yes"]),
        (["Cat", "Dog"], ["dog", "Bird"], ["Cat", "Dog", "Bird"]),
        (["01", "02"], [2, 1], ["01", "02"]),
    ],
)
def test_added_rows_join_the_classes_that_they_spell_differently(known, added, classes):
    examples = Examples.of(as_table({"x": [0.5, 1.5] * 3, "y": known * 3}), "y", "classification")
    model = of_examples(fit_model(examples.features, examples.target, k=1), examples)
    model = model.extended({"x": [7.5, 9.5], "y": added})
    assert model.classes_.tolist() == classes
    assert model.predict({"x": [7.5]}).tolist() == [known[1]]
