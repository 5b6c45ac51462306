"""What a fresh process does with the installed package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skunsup

SMALL_FIT = "skunsup.cluster.SingleLinkage().fit([[1], [2], [4]])"


def output_of(code, **options):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **options).split()


def test_importing_the_top_package_loads_nothing():
    assert output_of("import sys, skunsup; print('numpy' in sys.modules)") == ["False"]


@pytest.mark.exhaustive
def test_importing_every_package_compiles_nothing(tmp_path):
    code = "import skunsup; [getattr(skunsup, name) for name in skunsup.__all__]"
    output_of(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert not any(tmp_path.iterdir())
    output_of(f"{code}; {SMALL_FIT}", env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert any(tmp_path.rglob("*.nbi"))


@pytest.mark.exhaustive
def test_it_works_where_no_cache_can_be_written(tmp_path):
    copy = tmp_path / "skunsup"
    shutil.copytree(Path(skunsup.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    # A file in a folder's place stops even a user whom permissions do not.
    for package in list(copy.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(copy / "__pycache__")
    )
    code = (
        "import os, skunsup; print(skunsup.__file__.startswith(os.getcwd()), "
        "skunsup.decomposition.PCA(1).fit([[0, 1], [4, 1]]).explained_variance_[0].round(6))"
    )
    assert output_of(code, cwd=tmp_path, env=os.environ | nowhere) == ["True", "8.0"]
    assert not any(tmp_path.rglob("*.nbi"))
