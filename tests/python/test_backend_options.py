"""An option that no backend knows is refused by name, and errors give the remedy in the caller's language."""

import dataclasses

import pytest
import ulna as package
from tool import DEMO

MODEL = DEMO / "fashion.tflite"


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("CpuAcc.threads", "CpuAcc has no option 'threads'"),
        ("CpuRef.fast", "CpuRef has no option 'fast'"),
        ("GpuAcc.tunning", "GpuAcc has no option 'tunning'"),
        ("TosaRef.sav", "TosaRef has no option 'sav'"),
        ("GpuAc.tuning", "the option 'GpuAc.tuning' is for a backend 'GpuAc', and there is none"),
        ("tuning", "is not of the form Backend.name"),
        ("CpuAcc.", "is not of the form Backend.name"),
    ],
)
def test_an_unknown_option_is_refused_whether_or_not_its_backend_is_in_use(ulna, key, words):
    for call in (lambda **more: package.load(MODEL, **more), package.list_backends):
        with pytest.raises(package.InvalidArgumentError, match=words):
            call(backend_options={key: 1})
    status = 2 if "form" in words else 1
    assert words in ulna.error("inspect", MODEL, "--backend-option", f"{key}=1", status=status)


@pytest.mark.parametrize("name", ["max_rank", "max_layers", "max_memory_bytes"])
def test_a_limit_goes_by_its_name_in_python(name):
    assert name in {field.name for field in dataclasses.fields(package.Limits)}
    with pytest.raises(package.LimitExceededError, match=f"the limit is 2: raise {name} in ulna.Limits$"):
        package.load(MODEL, limits=package.Limits(**{name: 2})).profile(iterations=1)
